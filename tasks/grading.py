"""Grading a reply: by an exact checker where there is one, else against the answer key."""

from lampwright.tasks.answers.compare import accepted_answers
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import NO_ANSWER, Checker, Problem, Verdict


def extract_answer(problem: Problem, reply: str, *, finished: bool = True) -> str | None:
    return kind_of(problem).extract(problem, reply, finished=finished)


def checker_for(problem: Problem) -> Checker | None:
    """The exact check that the problem's kind has for it, if any."""
    return _check_by_kind if kind_of(problem).can_check(problem) else None


def grade(
    problem: Problem,
    reply: str,
    target: str | None,
    *,
    finished: bool = True,
    checker: Checker | None = None,
) -> Verdict:
    """`finished` is False when the reply hit the token cap. A `checker` replaces the task's own."""
    checker = checker or checker_for(problem)
    if checker and finished:
        return checker(problem, reply)
    answer = extract_answer(problem, reply, finished=finished)
    if checker:
        return NO_ANSWER if answer is None else checker(problem, kind_of(problem).present(answer))
    if target is None:
        return Verdict(answer, None, "There is no target or checker to judge by.")
    if answer is None:
        return NO_ANSWER
    for accepted in accepted_answers(target):
        comparison = kind_of(problem).compare(problem, answer, accepted)
        if comparison.equal:
            break
    return Verdict(answer, comparison.equal, f"The answer {comparison.reason}.")


def same_answer(problem: Problem, a: str, b: str) -> bool:
    """Whether two extracted answers are one vote. All valid solutions of a puzzle are."""
    kind = kind_of(problem)
    if kind.can_check(problem):
        return a.split() == b.split() or all(kind.check(problem, answer).correct for answer in (a, b))
    # math-verify is not symmetric, and a vote must not depend on the order of its ballots.
    return kind.compare(problem, *sorted((a, b))).equal


def _check_by_kind(problem: Problem, reply: str) -> Verdict:
    answer = extract_answer(problem, reply)
    return NO_ANSWER if answer is None else kind_of(problem).check(problem, answer)
