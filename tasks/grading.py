"""Grading a reply: by an exact checker where there is one, else against the answer key."""

from lampwright.tasks.answers.choices import chosen_letter
from lampwright.tasks.answers.compare import Comparison, accepted_answers, compare
from lampwright.tasks.answers.extraction import extract_answer, options_of
from lampwright.tasks.checkers import NO_ANSWER
from lampwright.tasks.kinds import checker_for
from lampwright.tasks.problem import Checker, Problem, Task, Verdict

__all__ = ["extract_answer", "grade", "same_answer"]


def grade(
    problem: Problem,
    reply: str,
    target: str | None,
    *,
    finished: bool = True,
    checker: Checker | None = None,
) -> Verdict:
    """`finished` is False when the reply hit the token cap. A `checker` replaces the task's own."""
    checker = checker or checker_for(problem.task)
    if checker and finished:
        return checker(problem, reply)
    answer = extract_answer(problem, reply, finished=finished)
    if checker:
        return NO_ANSWER if answer is None else checker(problem, rf"\boxed{{{answer}}}")
    if target is None:
        return Verdict(answer, None, "There is no target or checker to judge by.")
    if answer is None:
        return NO_ANSWER
    for accepted in accepted_answers(target):
        comparison = _compare(problem, answer, accepted)
        if comparison.equal:
            break
    return Verdict(answer, comparison.equal, f"The answer {comparison.reason}.")


def same_answer(problem: Problem, a: str, b: str) -> bool:
    """Whether two extracted answers are one vote. All valid solutions of a puzzle are."""
    if checker := checker_for(problem.task):
        return a.split() == b.split() or all(checker(problem, answer).correct for answer in (a, b))
    # math-verify is not symmetric, and a vote must not depend on the order of its ballots.
    return _compare(problem, *sorted((a, b))).equal


def _compare(problem: Problem, answer: str, target: str) -> Comparison:
    if problem.task is not Task.MULTIPLE_CHOICE:
        return compare(answer, target)
    options = options_of(problem.question)
    given, expected = chosen_letter(answer, options), chosen_letter(target, options)
    if given and expected:
        # Published sets sometimes list one option twice.
        if options.get(given, given) == options.get(expected, expected):
            return Comparison(True, f"is option {given}, as the target is")
        return Comparison(False, f"is option {given}, and the target is option {expected}")
    return compare(options.get(given or "", answer), options.get(expected or "", target))
