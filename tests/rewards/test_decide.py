"""The one decision of the search, and when the memory may answer alone, as tables."""

from dataclasses import replace

import pytest

from lampwright.memory.records import Entry, Evidence, Kind
from lampwright.memory.reuse.source import Origin, Proposal, TrackRecord
from lampwright.rewards.agreement import rules_of
from lampwright.rewards.calibration import UNCALIBRATED
from lampwright.rewards.candidates import Candidate, CodeUse, Format
from lampwright.rewards.decide import Accept, Generate, GiveUp, Policy, Progress, Verify, decide
from lampwright.rewards.generation import Cost, Generation
from lampwright.rewards.trust import trusted_evidence
from lampwright.tasks.problem import Problem, Verdict

PROBLEM = Problem("1", "What is 12 less 5?", "math")
POLICY = Policy(budget=3, dispute_budget=4, accept=0.7)


def steps(answer, ending="end", **details):
    generation = Generation("", ending, Cost())
    return Candidate(0, f"So {answer}", generation=generation, format=Format.TEXT, answer=answer, **details)


def program(answer, **details):
    code = CodeUse(program=f"print({answer})", is_answer=True)
    return replace(steps(answer, **details), format=Format.PROGRAM, code=code)


def proposal(origin, evidence=Evidence.NONE, *record):
    entry = Entry(id=1, origin="", kind=Kind.EXAMPLE, text="", evidence=evidence)
    return Proposal(origin, "7", entry, TrackRecord(*record))


def proposed(*details):
    return Candidate(0, "7", answer="7", proposal=proposal(*details))


def decided(candidates, **changes):
    """The step, with the places of the candidates in it if it is to verify."""
    rules = rules_of(PROBLEM, [c for c in candidates if not (c.verdict or c.is_partial)])
    *earlier, last = ruled = [replace(c, rules=rules.get(c)) for c in candidates]
    policy = replace(POLICY, **{k: changes.pop(k) for k in list(changes) if hasattr(POLICY, k)})
    spent = sum(c.generation is not None for c in candidates)
    step = decide(Progress(PROBLEM, earlier, [last], spent, **changes), policy)
    return Verify(list(map(ruled.index, step.candidates))) if isinstance(step, Verify) else step


CROSSED = {"is_cross_checked": True}
FOLLOWS = CROSSED | {"follows_verified_program": True}
CALIBRATED = {"weights": UNCALIBRATED}
JUDGED, REJECTED = {"is_judged": True}, {"verdict": Verdict("8", False, "")}
TIED = [steps("1"), program("2"), steps("3"), steps("4")]

STEPS = {
    "a lone reply gets another": ([steps("7")], {}, Generate(2)),
    "the solver has settled": ([steps("7"), steps("7")], {"is_settled": True}, Accept()),
    "the budget is spent": ([steps("7")], {"budget": 1}, GiveUp()),
    "a prefix may be finished for free": ([steps("7", "step")], {"budget": 1}, Generate(0)),
    "a checker's verdict needs no verifier": ([steps("8", **REJECTED)], {"is_lazy": False}, Generate(2)),
    "calibrated verifiers can be evidence": ([steps("7")], CALIBRATED, Verify([0])),
    "but the cross-check comes first": ([steps("7")], CALIBRATED | CROSSED, Generate(2)),
    "and no reply is judged twice": ([steps("7", **JUDGED)], CALIBRATED, Generate(2)),
    "verifiers choose between answers": ([steps("7"), steps("8")], {}, Verify([0, 1])),
    "unless there are none": ([steps("7"), steps("8")], {"judge": None}, Generate(1)),
    "or the solver counts votes": ([steps("7"), steps("8")], {"chooses_by_reward": False}, Generate(1)),
    "a reply that was cut off is no rival": ([steps("7"), steps(None, finished=False)], {}, Generate(1)),
    "an eager policy judges the latest": ([steps("7"), steps("7")], {"is_lazy": False}, Verify([1])),
    "a dispute gets more replies": (TIED[:2], CROSSED, Generate(2)),
    "verifiers break its tie": (TIED, CROSSED, Verify([0, 1, 2, 3])),
    "and then it ends": ([replace(c, **JUDGED) for c in TIED], CROSSED, GiveUp()),
    "a leader needs no verifier": ([*TIED[:3], steps("3")], CROSSED, GiveUp()),
    "a program that follows an example": ([program("7")], FOLLOWS, Accept()),
    "unless the memory is not trusted": ([program("7")], FOLLOWS | {"trust_memory": False}, Generate(2)),
    "or a stored answer disagrees": ([proposed(Origin.EXAMPLE), program("8")], FOLLOWS, Generate(2)),
    "a doubtful vote goes to the model": ([proposed(Origin.VOTE)], {}, Generate(3)),
    "which is heard only once": ([proposed(Origin.VOTE), steps("8")], {"judge": None}, Accept()),
    "the user's word is not verified": (
        [proposed(Origin.EXAMPLE, Evidence.USER)],
        {"is_lazy": False, "is_settled": True},
        Accept(),
    ),
}


@pytest.mark.parametrize(("candidates", "changes", "step"), STEPS.values(), ids=STEPS)
def test_the_next_step(candidates, changes, step):
    assert decided(candidates, **changes) == step


@pytest.mark.parametrize(
    ("offered", "trusted", "untrusted"),
    [
        (proposal(Origin.EXAMPLE, Evidence.USER), "user", "user"),
        (proposal(Origin.EXAMPLE, Evidence.KEY), "answer-key", "none"),
        (proposal(Origin.EXAMPLE, Evidence.AGREEMENT), "none", "none"),
        (proposal(Origin.SKILL, Evidence.KEY, 3, 0), "confirmed-skill", "confirmed-skill"),
        (proposal(Origin.SKILL, Evidence.KEY, 2, 0), "none", "none"),
        (proposal(Origin.SKILL, Evidence.KEY, 3, 1), "none", "none"),
        (proposal(Origin.ANALOGY, Evidence.USER), "none", "none"),
        (proposal(Origin.VOTE, Evidence.KEY, 28, 2), "agreement", "none"),
        (proposal(Origin.VOTE, Evidence.KEY, 27, 3), "none", "none"),
        (proposal(Origin.VOTE, Evidence.KEY, 30, 0, False), "none", "none"),
    ],
)
def test_what_may_answer_alone(offered, trusted, untrusted):
    assert [trusted_evidence(offered, trust_memory=trust) for trust in (True, False)] == [trusted, untrusted]
