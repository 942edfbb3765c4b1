"""The memory's own vote on a label, and how often such a vote is right on the memory's own examples.

The vote is a kernel ridge regression on the nearest examples. Unlike a count of neighbours, it gives several
near copies little more say than one, and it yields each example's leave-one-out vote at no further cost.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from lampwright.memory.cheatsheets import Cheatsheet
from lampwright.memory.examples import is_from_conversation_of
from lampwright.memory.records import Entry
from lampwright.memory.reuse.source import Origin, Proposal, Query, TrackRecord
from lampwright.memory.store.embedder import Embedder, Vectors
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_FEWEST_EXAMPLES = 9
# The vote and its record are taken near the problem, so that their cost does not grow with the memory.
_NEIGHBOURHOOD = 200
_HELD_OUT = 100
_COMPARABLE = 30
_SHARPNESS = 2
_RIDGE = 0.1


class Vote:
    is_fallback = True

    def propose(self, query: Query) -> Iterator[Proposal]:
        if proposal := vote(query.sheet, query.problem, query.floor):
            yield proposal


def vote(sheet: Cheatsheet, problem: Problem, floor: float) -> Proposal | None:
    """The winning label. None unless the answer is a label, and the task has enough verified examples.

    Nearby examples are each left out and voted on. The record counts the votes about as clear as this one.
    """
    if not (names := kind_of(problem).closed_set(problem)):
        return None
    memory, near = sheet.memory, sheet.confirmed_examples(problem.own_text, _NEIGHBOURHOOD)
    near = [match for match in near if _may_vote(match.item, problem)]
    if len(near) < _FEWEST_EXAMPLES:
        return None
    [query] = memory.embedder.embed([problem.own_text])
    voters = memory.vectors_of([match.item for match in near], problem.own_text)
    ballots = [match.item.reply for match in near]
    if not problem.spec.multi_label:  # A label's name is one more example of it, and for some the only one.
        named = _vectors_of_names(memory.embedder, names)
        nearest = np.argsort(-named @ query, kind="stable")[:_NEIGHBOURHOOD]
        voters, ballots = np.vstack([voters, named[nearest]]), ballots + [names[at] for at in nearest]
    labels, cast = np.unique(ballots, return_inverse=True)
    scores, left_out = _regress(voters, np.eye(len(labels) + 1, dtype=np.float32)[cast], query)

    label, tried = str(labels[scores[:-1].argmax()]), left_out[: min(_HELD_OUT, len(near))]
    comparable = np.argsort(abs(_margin(tried) - _margin(scores)), kind="stable")[:_COMPARABLE]
    right = int((tried.argmax(-1)[comparable] == cast[comparable]).sum())
    winner = next((match for match in near if match.item.reply == label), None)
    record = TrackRecord(right, len(comparable) - right, winner is not None and winner.score >= floor)
    return Proposal(Origin.VOTE, label, winner.item if winner else None, record)


def _may_vote(example: Entry, problem: Problem) -> bool:
    return (
        is_from_conversation_of(example, problem)
        and example.evidence.is_exact
        and kind_of(problem).extract(problem, example.reply) is not None
    )


@lru_cache(maxsize=8)
def _vectors_of_names(embedder: Embedder, names: tuple[str, ...]) -> Vectors:
    return embedder.embed([name.replace("_", " ") for name in names])


def _regress(voters: Vectors, ballots: Vectors, query: Vectors) -> tuple[Vectors, Vectors]:
    """The query's score for each label: [labels]. And each voter's, from the others: [voters, labels]."""
    inverse = np.linalg.inv(_kernel(voters @ voters.T) + _RIDGE * np.eye(len(voters)))
    weights = inverse @ ballots
    return _kernel(voters @ query) @ weights, ballots - weights / inverse.diagonal()[:, None]


def _kernel(cosines: Vectors) -> Vectors:
    return np.exp(_SHARPNESS * (cosines - 1))


def _margin(scores: Vectors) -> Vectors:
    """How far the winner leads. The last score is of no label, so that there is always a runner-up."""
    ranked = np.sort(scores)
    lead: Vectors = ranked[..., -1] - ranked[..., -2]
    return lead
