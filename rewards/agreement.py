"""Applies the rules to a problem's candidates: which agree, and which have a slip in their arithmetic."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from lampwright.memory.records import Entry, Kind
from lampwright.memory.templates import method_of, program_of, shape, values_in
from lampwright.rewards.candidates import Candidate, by_answer
from lampwright.rewards.rules import Rules, arithmetic_slips, calculations, is_legible
from lampwright.tasks.grading import same_answer
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_DRIFT = Decimal("0.05")


def rules_of(problem: Problem, candidates: Sequence[Candidate]) -> dict[Candidate, Rules]:
    programs = [candidate for candidate in candidates if candidate.code.is_answer]
    # Steps that come close to a program's output have its method, so they count as a vote for it.
    exact = {c: p for c in candidates for p in programs if _approximates(problem, c, p)}
    groups, rules = by_answer(problem, [c for c in candidates if c not in exact]), {}
    groups = [[*group, *(c for c in exact if exact[c] in group)] for group in groups]
    votes = sum(member.independent for group in groups for member in group)
    for candidate in candidates:
        own = sum(member.independent for group in groups if candidate in group for member in group)
        slips = slips_in(problem, candidate)
        if candidate in exact and not _is_rounding_of(candidate, exact[candidate]):
            slips += (f"the arithmetic that gives {candidate.answer}",)
        # One vote for its answer is the candidate's own, or that of the reply which it was copied from.
        agreeing = max(0, own - 1) + (candidate.precedent is not None)
        rules[candidate] = Rules(
            is_legible(candidate.answer), candidate.finished, slips, agreeing, votes - own
        )
    return rules


def slips_in(problem: Problem, candidate: Candidate) -> tuple[str, ...]:
    return tuple(arithmetic_slips(candidate.reply)) if kind_of(problem).has_arithmetic else ()


def followed(candidate: Candidate, recalled: Iterable[Entry]) -> tuple[Entry, ...]:
    """The examples whose label the reply has, or whose program or calculations with other numbers."""
    if not (examples := [entry for entry in recalled if entry.kind is Kind.EXAMPLE]):
        return ()
    method = _method(candidate.code.program if candidate.code.is_answer else None, candidate.reply)
    return tuple(entry for entry in examples if _method(program_of(entry), entry.reply) == method)


def _method(program: str | None, reply: str) -> object:
    return method_of(program) or [shape(left) for left, _ in calculations(reply)] or reply.strip()


def _approximates(problem: Problem, steps: Candidate, program: Candidate) -> bool:
    """Whether steps came close to a program's output, as a model does that multiplies decimals in its head.

    Whole numbers are seldom miscalculated, so a near miss between them is another method.
    """
    match values_in(steps.answer or ""), values_in(program.answer or ""):
        case [stated], [printed] if not steps.code.program and stated != stated.to_integral_value():
            is_whole = printed == printed.to_integral_value()
            is_near = not is_whole and abs(stated - printed) <= _DRIFT * abs(printed)
            return is_near and not same_answer(problem, steps.answer or "", program.answer or "")
    return False


def _is_rounding_of(steps: Candidate, program: Candidate) -> bool:
    """For two whose answers are single numbers."""
    [stated], [printed] = values_in(steps.answer or ""), values_in(program.answer or "")
    return 2 * abs(stated - printed) <= Decimal(1).scaleb(int(stated.as_tuple().exponent))
