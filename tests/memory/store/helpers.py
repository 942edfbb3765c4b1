"""A cheap embedder, and short ways to fill a memory."""

import zlib

import numpy as np

from lampwright.memory.records import Draft, Episode, Evidence, Kind


class HashedEmbedder:
    """A fixed random direction for each text. It notes what it was asked to embed."""

    def __init__(self, name="hashed", width=16):
        self.name, self.width, self.asked = name, width, []

    def can_read(self, text):
        return True

    def embed(self, texts, as_queries=False):
        self.asked += texts
        seeds = [zlib.crc32((self.name + text).encode(errors="replace")) for text in texts]
        vectors = np.array([np.random.default_rng(seed).normal(size=self.width) for seed in seeds])
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def note(text, **fields):
    return Draft(kind=Kind.NOTE, text=text, **fields)


def example(question, reply="It is 4.", evidence=Evidence.CHECKER):
    data = {"task": "math"}
    return Draft(kind=Kind.EXAMPLE, text=reply, cue=question, evidence=evidence, data=data)


def episode(question, reply="It is 4.", **fields):
    return Episode(question=question, task="math", reply=reply, answer="4", **fields)


def add(memory, *drafts, run=None):
    with memory.change("test", run) as change:
        return [change.add(note(draft) if isinstance(draft, str) else draft) for draft in drafts]


def texts(memory):
    return [entry.text for entry in memory.entries()]


def found(memory, text="anything", limit=50):
    return sorted(match.item.text for match in memory.search(text, limit))
