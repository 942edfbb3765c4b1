"""Finds each new candidate's answer, and puts it to the user's word, and to the checker or else the rules."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.nodes import for_each
from lampwright.agent.state import Attempt, Stage
from lampwright.rewards.agreement import followed, rules_of
from lampwright.rewards.candidates import Candidate
from lampwright.tasks.grading import extract_answer, grade
from lampwright.tasks.problem import Verdict

_REJECTED = "The user has said that this answer is wrong."


@for_each(Stage.CHECK)
def check(attempt: Attempt, context: Context) -> Attempt:
    problem, checker = attempt.problem, context.checker(attempt.position)

    def checked(candidate: Candidate) -> Candidate:
        reply, finished = candidate.reply, candidate.finished
        if candidate.generation:
            recalled = attempt.prompt_of(candidate).recall.confirmed
            candidate = replace(candidate, followed=followed(candidate, recalled))
        verdict = grade(problem, reply, None, finished=finished, checker=checker) if checker else None
        answer = verdict.answer if verdict else extract_answer(problem, reply, finished=finished)
        if attempt.is_rejected(answer):
            verdict = Verdict(answer, False, "you have rejected this answer", message=_REJECTED)
        return replace(candidate, answer=answer, verdict=verdict)

    latest = tuple(candidate if candidate.is_partial else checked(candidate) for candidate in attempt.latest)
    attempt = replace(attempt, latest=latest, stage=Stage.DECIDE)
    if checker:
        return attempt
    # The rules are applied to earlier candidates again, since this round may agree or disagree with them.
    rules = rules_of(problem, [candidate for candidate in attempt.candidates if not candidate.verdict])
    return attempt.revising(replace(candidate, rules=rules.get(candidate)) for candidate in attempt.every)
