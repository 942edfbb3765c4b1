"""Replies of many forms, each with the verdict that it must get. `replies.txt` describes its own layout."""

from pathlib import Path

import pytest

from lampwright.tasks.grading import grade
from lampwright.tasks.kinds import detect_task
from lampwright.tasks.problem import Problem


def cases():
    lines = Path(__file__).with_name("replies.txt").read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(lines, 1):
        sign, text = line[:1], line[2:].replace("⏎", "\n")
        if sign == "[":
            kind = line.strip("[]")
        elif sign == "?":
            question = text
        elif sign in ("+", "-"):
            yield pytest.param(question, *text.rsplit(" => ", 1), sign == "+", id=f"{kind}, line {number}")


@pytest.mark.parametrize(("question", "reply", "target", "right"), list(cases()))
def test_verdict(question, reply, target, right):
    problem = Problem("1", question, detect_task(question))
    verdict = grade(problem, reply.removesuffix("✂"), target, finished=not reply.endswith("✂"))
    assert verdict.correct is right, verdict
