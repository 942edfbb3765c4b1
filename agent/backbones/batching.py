"""Batches that get smaller instead of running out of memory."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from lampwright.tasks.errors import LampwrightError

In = TypeVar("In")
Out = TypeVar("Out")


class ShrinkingBatches:
    def __init__(self, size: int, notify: Callable[[str], None]) -> None:
        self.size, self._notify = size, notify

    def map(self, work: Callable[[Sequence[In]], list[Out]], rows: Sequence[In]) -> list[Out]:
        results: list[Out] = []
        while batch := rows[len(results) : len(results) + self.size]:
            try:
                results += work(batch)
                continue
            except torch.OutOfMemoryError:
                pass  # Shrink outside the handler, whose traceback still holds the batch's tensors.
            self.shrink(len(batch))
        return results

    def shrink(self, failed_size: int) -> None:
        if failed_size == 1:
            raise LampwrightError(
                "The device ran out of memory on a single problem. Try a lower --precision or --max-tokens."
            )
        self.size = failed_size // 2
        torch.cuda.empty_cache()
        self._notify(f"The device ran out of memory; continuing with {self.size} rows at a time.")
