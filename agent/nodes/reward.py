"""The reward nodes: an exact check if there is one, else a reward model, or four verifiers and the rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from langgraph.runtime import Runtime
from langgraph.types import Send

from lampwright.agent.context import Context
from lampwright.agent.doubt import in_doubt
from lampwright.agent.events import Verified
from lampwright.agent.nodes import for_each, isolated
from lampwright.agent.scoring import rules_of, scored
from lampwright.agent.solvers import SOLVERS
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, Review, State, active, updated
from lampwright.agent.working import followed
from lampwright.rewards.calibration import sigmoid
from lampwright.rewards.generation import Cost
from lampwright.rewards.verifiers import STEP_VERIFIERS, VERIFIERS, under_review, verifiers_for
from lampwright.tasks.grading import extract_answer, grade


@for_each
def check(attempt: Attempt, context: Context) -> Attempt:
    problem, checker = attempt.problem, context.checker_of(attempt)

    def checked(candidate: Candidate) -> Candidate:
        reply, finished = candidate.reply, candidate.finished
        if candidate.generation:
            candidate = replace(
                candidate, followed=followed(candidate, attempt.prompt_of(candidate).recall.entries)
            )
        if checker is None:
            return replace(candidate, answer=extract_answer(problem, reply, finished=finished))
        verdict = grade(problem, reply, None, finished=finished, checker=checker)
        return replace(candidate, answer=verdict.answer, verdict=verdict)

    attempt = replace(attempt, pending=tuple(c if c.is_partial else checked(c) for c in attempt.pending))
    # The rules are applied to earlier candidates again, since this round may agree or disagree with them.
    rules = {} if checker else rules_of(problem, attempt.candidates)
    earlier, pending = (
        tuple(replace(c, rules=rules.get(c)) for c in some) for some in (attempt.earlier, attempt.pending)
    )
    return replace(attempt, earlier=earlier, pending=pending)


def judges(state: State, runtime: Runtime[Context]) -> str | list[Send]:
    """The nodes that judge what no checker could. The verifiers run side by side."""
    context = runtime.context
    if context.models.reward_model:
        return "rate"
    can_verify = context.settings.reward.reward != "rules" and context.card.follows_instructions
    return [Send(name, state) for name in VERIFIERS] if can_verify and _in_doubt(state, context) else "decide"


def verify(verifier: str, state: State, context: Context) -> State:
    """Each kind of problem words the verifier's question in its own way, or does without it."""
    by_question: dict[str, list[tuple[Attempt, int, Candidate]]] = defaultdict(list)
    for attempt, index, candidate in _in_doubt(state, context):
        question = verifiers_for(attempt.problem).get(verifier)
        if question and (verifier in STEP_VERIFIERS or not candidate.is_partial):
            by_question[question].append((attempt, index, candidate))
    reviews = []
    for question, work in by_question.items():
        texts = [under_review(a.problem.whole_text, candidate.reply) for a, _, candidate in work]
        judged = zip(work, context.models.backbone.judge(texts, question), strict=True)
        reviews += [Review(a.position, index, verifier, judgement) for (a, index, _), judgement in judged]
    return {"reviews": reviews}


def rate(state: State, context: Context) -> State:
    if (model := context.models.reward_model) is None or not (work := _in_doubt(state, context)):
        return {}
    attempts, is_stepwise = dict(state["attempts"]), SOLVERS[context.settings.search.solver].is_stepwise
    ratings = model.score([(attempt.problem.whole_text, candidate.reply) for attempt, _, candidate in work])
    for (attempt, index, _), steps in zip(work, ratings, strict=True):
        # A particle gathers its own steps' scores. A whole reply is as good as its worst step.
        rating = None if not steps else steps[-1] if is_stepwise else min(steps)
        charged = attempts[attempt.position].charging(Cost(model_calls=1, forward_passes=1))
        attempts[attempt.position] = charged.amending(index, rating=rating, is_judged=True)
    return {"attempts": attempts}


def score(state: State, context: Context) -> State:
    """Joins the judges' findings into one reward for each candidate."""
    reviews = state.get("reviews", ())
    return updated(isolated(scored, _reviewed(attempt, reviews), context) for attempt in active(state))


def _reviewed(attempt: Attempt, reviews: Sequence[Review]) -> Attempt:
    for review in (review for review in reviews if review.position == attempt.position):
        candidate, gap = (*attempt.earlier, *attempt.pending)[review.index], review.judgement.gap
        gaps = candidate.gaps | ({} if gap is None else {review.verifier: gap})
        attempt = attempt.charging(review.judgement.cost).amending(review.index, gaps=gaps, is_judged=True)
        if not candidate.is_partial:
            probability = None if gap is None else sigmoid(gap)
            attempt = attempt.logging(Verified(candidate.number, review.verifier, gap, probability))
    return attempt


def _in_doubt(state: State, context: Context) -> list[tuple[Attempt, int, Candidate]]:
    """Each with its attempt, and its index there."""
    return [
        (attempt, (*attempt.earlier, *attempt.pending).index(candidate), candidate)
        for attempt in active(state)
        for candidate in in_doubt(attempt, context)
    ]
