"""The memory's own vote on a label, and how often such a vote is right on the memory's own examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lampwright.memory.records import Entry, Kind
from lampwright.memory.scope import has_scope_of
from lampwright.memory.store import Memory
from lampwright.memory.store.embedder import Vectors
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_VOTERS = 8
_SHARPNESS = 20  # A voter's weight is exp(sharpness × cosine).
# The record is taken near the problem, so that its cost does not grow with the memory.
_NEIGHBOURHOOD = 200
_HELD_OUT = 100
_COMPARABLE = 30
_TRUSTED = 0.9


@dataclass(frozen=True)
class Vote:
    example: Entry
    """The nearest example that has the winning label."""
    right: int
    trials: int
    """Nearby examples were each left out and voted on. These count the votes about as clear as this one."""
    is_near: bool
    """False if no example is much like the problem, so that the record may not apply to it."""

    @property
    def accuracy(self) -> float:
        """Laplace's estimate, so that a short record is never taken for a perfect one."""
        return (self.right + 1) / (self.trials + 2)

    @property
    def is_trusted(self) -> bool:
        return self.is_near and self.accuracy >= _TRUSTED


def vote(memory: Memory, problem: Problem, floor: float) -> Vote | None:
    """None unless the answer is a label, and enough examples of this task have labels known to be right."""
    if not kind_of(problem).closed_set(problem):
        return None
    near = memory.search(problem.own_text, _NEIGHBOURHOOD, (Kind.EXAMPLE,))
    near = [match for match in near if _may_vote(match.item, problem)]
    if len(near) <= _VOTERS:
        return None
    labels = [match.item.reply for match in near]
    label, share = _elect(np.array([match.score for match in near], np.float32), labels)
    trials = _left_out_in_turn(memory.vectors_of([match.item for match in near], problem.own_text), labels)
    comparable = sorted(trials, key=lambda trial: abs(trial[0] - share))[:_COMPARABLE]
    winner = near[labels.index(label)]
    return Vote(winner.item, sum(right for _, right in comparable), len(comparable), winner.score >= floor)


def _may_vote(example: Entry, problem: Problem) -> bool:
    is_of_task = example.data.get("task") == problem.task and has_scope_of(example, problem)
    return (
        is_of_task
        and example.evidence.is_exact
        and kind_of(problem).extract(problem, example.reply) is not None
    )


def _elect(similarities: Vectors, labels: Sequence[str]) -> tuple[str, float]:
    """The winning label, and its share of the weight."""
    voters = np.argsort(-similarities, kind="stable")[:_VOTERS]
    weights = np.exp(_SHARPNESS * similarities[voters])
    tally: Counter[str] = Counter()
    for voter, weight in zip(voters, weights / weights.sum(), strict=True):
        tally[labels[voter]] += weight
    return tally.most_common(1)[0]


def _left_out_in_turn(vectors: Vectors, labels: Sequence[str]) -> list[tuple[float, bool]]:
    """For each of the first examples: the winner's share when the others vote, and whether it is right."""
    similarities = vectors[:_HELD_OUT] @ vectors.T  # [held out, examples]
    np.fill_diagonal(similarities, -np.inf)
    elected = (_elect(row, labels) for row in similarities)
    return [(share, label == own) for (label, share), own in zip(elected, labels, strict=False)]
