"""Graded replies and their verdicts, recovered from the traces of a results file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from lampwright.agent.result import Result
from lampwright.rewards.agreement import rules_of
from lampwright.rewards.candidates import Candidate
from lampwright.rewards.fitting import Graded
from lampwright.rewards.verifiers import VERIFIERS
from lampwright.runs.results_file import recorded_settings
from lampwright.tasks.grading import grade
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem, TaskSpec


def graded_replies(results: Iterable[Result]) -> Iterator[Graded]:
    """Each candidate as the reward saw it after each round, which is when the search asks whether to stop."""
    for result in results:
        problem = Problem(result.id, result.question, result.task, _spec(result))
        candidates = candidates_of(result)
        if kind_of(problem).verifiers is not None:  # The weights are for the four usual questions alone.
            continue
        labels = [
            bool(c.answer) and grade(problem, kind_of(problem).present(c.answer or ""), result.target).correct
            for c in candidates
        ]
        for count in range(1, len(candidates) + 1):
            for (candidate, rules), label in zip(
                rules_of(problem, candidates[:count]).items(), labels, strict=False
            ):
                if result.correct is not None and len(candidate.gaps) == len(VERIFIERS):
                    yield Graded(result.question, rules, candidate.gaps, bool(label))


def _spec(result: Result) -> TaskSpec:
    """What the run said about how near a number must be, so that replies are graded as they were then."""
    settings = recorded_settings(result.run)
    return TaskSpec(tolerance=settings.get("tolerance"), decimals=settings.get("decimals"))


def candidates_of(result: Result) -> list[Candidate]:
    candidates: dict[int, Candidate] = {}
    for event in result.trace:
        number = event.get("candidate", -1)
        if event["event"] == "proposed":
            finished = event["ending"] == "end"
            candidates[number] = Candidate(number, event["text"], finished, independent=event["independent"])
        elif event["event"] == "verified" and event["gap"] is not None:
            candidates[number].gaps[event["verifier"]] = event["gap"]
        elif event["event"] == "scored":
            candidates[number] = replace(candidates[number], answer=event["answer"])
    return list(candidates.values())
