"""Embedding texts as unit vectors."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from lampwright.tasks.errors import InputError
from lampwright.tasks.text import well_formed

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

Vectors = NDArray[np.float32]

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_CACHED_TEXTS = 512


class Embedder(Hashable, Protocol):
    @property
    def name(self) -> str:
        """The name is stored with each vector. Vectors made under different names are never compared."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Returns one unit vector for each text: [len(texts), width]."""


class SentenceEmbedder:
    """A sentence-transformers model, loaded on first use. Memories and threads can share one."""

    def __init__(self, name: str = DEFAULT_EMBEDDER, device: str = "auto") -> None:
        self.name, self._device = name, None if device == "auto" else device
        self._recent: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        with self._lock:
            if new := [text for text in dict.fromkeys(texts) if text not in self._recent]:
                self._recent.update(zip(new, self._encode(new), strict=True))
            vectors = np.array([self._recent[text] for text in texts], dtype=np.float32)
            for text in texts:
                self._recent.move_to_end(text)
            while len(self._recent) > _CACHED_TEXTS:
                self._recent.popitem(last=False)
            return vectors

    def _encode(self, texts: list[str]) -> Vectors:
        """A text past the model's window is the mean of its chunks, so its end counts too."""
        chunked = [self._chunks(well_formed(text)) for text in texts]
        flat = [chunk for chunks in chunked for chunk in chunks]
        encoded = np.asarray(self._model.encode(flat, normalize_embeddings=True, show_progress_bar=False))
        sums = np.add.reduceat(encoded, np.cumsum([0, *map(len, chunked[:-1])]), dtype=np.float32)
        vectors: Vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors

    def _chunks(self, text: str) -> list[str]:
        """Splits the text into pieces of equal length that each fit the window."""
        tokenizer = self._model.tokenizer
        room = (self._model.max_seq_length or 256) - tokenizer.num_special_tokens_to_add()
        tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        offsets = tokens["offset_mapping"]
        count = -(-len(offsets) // room)
        cuts = [offsets[len(offsets) * piece // count][0] for piece in range(1, count)]
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]

    @cached_property
    def _model(self) -> "SentenceTransformer":
        from sentence_transformers import SentenceTransformer

        with _quietly():
            # The libraries raise many types of error for a model that is not cached, or only in part.
            with suppress(Exception):
                return SentenceTransformer(self.name, device=self._device, local_files_only=True)
            try:
                return SentenceTransformer(self.name, device=self._device)
            except Exception as error:
                cause = str(error).strip().partition("\n")[0]
                raise InputError(f"Cannot load the embedding model {self.name}: {cause}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils import logging as transformers_logging

    had_bars, disabled = transformers_logging.is_progress_bar_enabled(), logging.root.manager.disable
    transformers_logging.disable_progress_bar()
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(disabled)
        if had_bars:
            transformers_logging.enable_progress_bar()
