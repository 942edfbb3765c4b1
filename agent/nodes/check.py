"""Finds each new candidate's answer, and puts it to the checker or else to the rules."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.nodes import for_each
from lampwright.agent.state import Attempt, Stage
from lampwright.rewards.agreement import followed, rules_of
from lampwright.rewards.candidates import Candidate
from lampwright.tasks.grading import extract_answer, grade


@for_each(Stage.CHECK)
def check(attempt: Attempt, context: Context) -> Attempt:
    problem, checker = attempt.problem, context.checker(attempt.position)

    def checked(candidate: Candidate) -> Candidate:
        reply, finished = candidate.reply, candidate.finished
        if candidate.generation:
            recalled = attempt.prompt_of(candidate).recall.entries
            candidate = replace(candidate, followed=followed(candidate, recalled))
        if checker is None:
            return replace(candidate, answer=extract_answer(problem, reply, finished=finished))
        verdict = grade(problem, reply, None, finished=finished, checker=checker)
        return replace(candidate, answer=verdict.answer, verdict=verdict)

    latest = tuple(candidate if candidate.is_partial else checked(candidate) for candidate in attempt.latest)
    attempt = replace(attempt, latest=latest, stage=Stage.DECIDE)
    if checker:
        return attempt
    # The rules are applied to earlier candidates again, since this round may agree or disagree with them.
    rules = rules_of(problem, attempt.candidates)
    return attempt.revising(replace(candidate, rules=rules.get(candidate)) for candidate in attempt.every)
