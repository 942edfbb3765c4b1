"""A reply whose tokens are mixtures, so that a reward can be differentiated with respect to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class SoftReply:
    prefix: Sequence[int]
    """The tokens that are already fixed."""
    choices: Tensor
    """[pending, k]: the tokens that each later position may take."""
    weights: Tensor
    """[pending, k]: how much of each."""

    def embed(self, embedding: nn.Module) -> Tensor:
        """[pending, width], under a model that shares the policy's token ids."""
        vectors: Tensor = embedding(self.choices.to(next(embedding.parameters()).device))
        return (self.weights.to(vectors)[..., None] * vectors).sum(1)
