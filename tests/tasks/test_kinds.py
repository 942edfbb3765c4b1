"""A kind of problem is one class, which may live in a user's own file."""

import pytest

from lampwright.tasks.errors import InputError
from lampwright.tasks.given import make_item
from lampwright.tasks.grading import grade
from lampwright.tasks.kinds import KINDS, TaskKind
from lampwright.tasks.problem import Problem, Verdict


class Reversal(TaskKind):
    name = "reversal"
    instructions = "End with the reversed word."

    def detect(self, question):
        return question.startswith("Reverse ")

    def extract(self, problem, reply, *, finished=True):
        return reply.split()[-1] if reply.strip() else None

    def check(self, problem, answer):
        return Verdict(answer, answer[::-1] == problem.question.split()[-1], "It was read backwards.")


def test_a_users_own_kind_is_detected_and_checked(monkeypatch):
    monkeypatch.setitem(KINDS, Reversal.name, Reversal())
    problem = make_item(0, "Reverse lamp").problem
    assert problem.task == "reversal"
    assert [grade(problem, reply, None).correct for reply in ("It is pmal", "It is palm")] == [True, False]


def test_an_unknown_kind_is_not_taken_for_arithmetic():
    with pytest.raises(InputError, match="There is no task 'reversal'"):
        grade(Problem("1", "Reverse lamp", "reversal"), "1 + 1", "2")
