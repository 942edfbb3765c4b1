"""The form in which a problem is asked, steps or a program, and the other form for a second opinion."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.prompts import solving_prompt
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.state import Attempt, Prompt
from lampwright.memory.recall import Recall
from lampwright.memory.records import Draft, Kind
from lampwright.memory.reuse.templates import is_program, shape
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem


def prompt_for(attempt: Attempt, recalled: Recall, context: Context) -> Prompt:
    problem = attempt.problem
    if not context.card.follows_instructions:
        return Prompt(context.card.own_prompt(problem), recalled)
    search = context.settings.search
    program = kind_of(problem).ask_for_program(problem) if context.runs_code else None

    def asking(
        recalled: Recall, program: str | None, *, invite: bool = False, follows: bool = False
    ) -> Prompt:
        messages = solving_prompt(
            problem,
            recalled,
            steps=search.prompt != "answer",
            code=invite,
            program=program,
            form_is_shown=follows,
        )
        return Prompt(messages, recalled, asks_program=program is not None, follows_checked_program=follows)

    nearest = _nearest_checked(recalled) if search.prompt == "auto" else None
    is_program_first = search.prompt == "program" or bool(nearest and is_program(nearest))
    has_two = search.two_routes and search.prompt == "auto" and SOLVERS[search.solver].takes_other_route
    if not (program and has_two and _is_worth_a_program(attempt, context)):
        return asking(
            recalled, program if is_program_first else None, invite=search.invite_code and context.runs_code
        )
    in_steps = asking(in_form(recalled, program=False), None)
    if is_program_first:
        return replace(asking(recalled, program, follows=True), other_route=in_steps)
    as_program = asking(in_form(recalled, program=True), program)
    # Steps would have to be written for each such problem, but a program that passes becomes a skill.
    if nearest and context.checker_of(attempt) and _differs_only_in_numbers(nearest, problem):
        return replace(as_program, other_route=in_steps)
    return replace(in_steps, other_route=as_program)


def in_form(recalled: Recall, *, program: bool) -> Recall:
    """Without the examples of the other form, which a model would imitate."""
    sheet = [
        entry for entry in recalled.sheet if entry.kind is not Kind.EXAMPLE or is_program(entry) == program
    ]
    return replace(recalled, sheet=sheet)


def _is_worth_a_program(attempt: Attempt, context: Context) -> bool:
    """With a checker, any program may be tried. Without one, it is a second opinion only on a calculation."""
    is_calculation = kind_of(attempt.problem).has_arithmetic and any(map(str.isdigit, attempt.problem.topic))
    return is_calculation or context.checker_of(attempt) is not None


def _nearest_checked(recalled: Recall) -> Draft | None:
    """Only an example that is known to be right sets the form."""
    return next((e for e in recalled.sheet if e.kind is Kind.EXAMPLE and e.evidence.is_exact), None)


def _differs_only_in_numbers(example: Draft, problem: Problem) -> bool:
    return example.cue != problem.own_text and shape(example.cue) == shape(problem.own_text)
