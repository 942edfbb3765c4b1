"""The reward nodes: an exact check if there is one, else a reward model, or four verifiers and the rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from langgraph.runtime import Runtime
from langgraph.types import Send

from lampwright.agent.backbones.base import Cost
from lampwright.agent.context import Context
from lampwright.agent.events import Verified
from lampwright.agent.nodes import for_each, isolated
from lampwright.agent.scoring import scored
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, Review, State, active, updated
from lampwright.memory.records import Evidence
from lampwright.rewards.calibration import sigmoid
from lampwright.rewards.verifiers import STEP_VERIFIERS, VERIFIERS, under_review, verifiers_for
from lampwright.tasks.grading import extract_answer, grade


@for_each
def check(attempt: Attempt, context: Context) -> Attempt:
    problem, checker = attempt.problem, context.examiners[attempt.position].checker

    def checked(candidate: Candidate) -> Candidate:
        reply, finished = candidate.reply, candidate.finished
        if checker is None:
            return replace(candidate, answer=extract_answer(problem, reply, finished=finished))
        verdict = grade(problem, reply, None, finished=finished, checker=checker)
        return replace(candidate, answer=verdict.answer, verdict=verdict)

    return replace(attempt, pending=tuple(c if c.is_partial else checked(c) for c in attempt.pending))


def judges(state: State, runtime: Runtime[Context]) -> str | list[Send]:
    """The nodes that judge what no checker could. The verifiers run side by side."""
    context = runtime.context
    if context.models.reward_model:
        return "rate"
    can_verify = context.settings.reward.reward != "rules" and context.card.follows_instructions
    return [Send(name, state) for name in VERIFIERS] if can_verify and _in_doubt(state) else "decide"


def verify(verifier: str, state: State, context: Context) -> State:
    """Each kind of problem words the verifier's question in its own way, or does without it."""
    by_question: dict[str, list[tuple[Attempt, int]]] = defaultdict(list)
    for attempt, index in _in_doubt(state):
        question = verifiers_for(attempt.problem).get(verifier)
        if question and (verifier in STEP_VERIFIERS or not attempt.pending[index].is_partial):
            by_question[question].append((attempt, index))
    reviews = []
    for question, work in by_question.items():
        texts = [under_review(a.problem.whole_text, a.pending[index].reply) for a, index in work]
        judged = zip(work, context.models.backbone.judge(texts, question), strict=True)
        reviews += [Review(a.position, index, verifier, judgement) for (a, index), judgement in judged]
    return {"reviews": reviews}


def rate(state: State, context: Context) -> State:
    if (model := context.models.reward_model) is None or not (work := _in_doubt(state)):
        return {}
    attempts, is_stepwise = dict(state["attempts"]), SOLVERS[context.settings.search.solver].is_stepwise
    ratings = model.score(
        [(attempt.problem.whole_text, attempt.pending[index].reply) for attempt, index in work]
    )
    for (attempt, index), steps in zip(work, ratings, strict=True):
        # A particle gathers its own steps' scores. A whole reply is as good as its worst step.
        rating = None if not steps else steps[-1] if is_stepwise else min(steps)
        charged = attempts[attempt.position].charging(Cost(model_calls=1, forward_passes=1))
        attempts[attempt.position] = charged.amending(index, rating=rating)
    return {"attempts": attempts}


def score(state: State, context: Context) -> State:
    """Joins the judges' findings into one reward for each candidate."""
    reviews = state.get("reviews", ())
    return updated(isolated(scored, _reviewed(attempt, reviews), context) for attempt in active(state))


def _reviewed(attempt: Attempt, reviews: Sequence[Review]) -> Attempt:
    for review in (review for review in reviews if review.position == attempt.position):
        candidate, gap = attempt.pending[review.index], review.judgement.gap
        attempt = attempt.charging(review.judgement.cost)
        if gap is not None:
            attempt = attempt.amending(review.index, gaps=candidate.gaps | {review.verifier: gap})
        if not candidate.is_partial:
            probability = None if gap is None else sigmoid(gap)
            attempt = attempt.logging(Verified(candidate.number, review.verifier, gap, probability))
    return attempt


def _in_doubt(state: State) -> list[tuple[Attempt, int]]:
    """The pending candidates that nothing exact has judged, each as its attempt and its index there."""
    return [
        (attempt, index)
        for attempt in active(state)
        for index, candidate in enumerate(attempt.pending)
        if not (candidate.verdict or candidate.vote)
        and candidate.evidence is Evidence.NONE
        and candidate.reply.strip()
    ]
