"""Looking for working that reaches the user's later answer, by the same repair as `learn`."""

from dataclasses import replace

from lampwright.agent.context import Context
from lampwright.agent.events import Listener
from lampwright.agent.examiner import Examiner
from lampwright.agent.graph import recall_graph, repair_graph, run_graph
from lampwright.agent.nodes.learn import outcome_of_repair
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.search import Candidate, CodeUse
from lampwright.agent.state import Attempt, updated
from lampwright.memory.answers import Answer, Given
from lampwright.memory.learning import is_about
from lampwright.memory.notes import comment_on
from lampwright.memory.outcome import Outcome
from lampwright.memory.records import Evidence, Kind
from lampwright.tasks.problem import Item


def working_for(
    answered: Answer, given: Given, context: Context, listener: Listener | None
) -> Outcome | None:
    problem, listen = answered.problem, listener or (lambda *_: None)
    examiners = {0: Examiner(Item(problem, given.answer), Settings(), None)}
    context = replace(context, examiners=examiners, is_watched=listener is not None)
    state = updated([Attempt(problem, 0, context.models.backbone.context)])
    attempt = run_graph(recall_graph(), state, context, listen, tracing=False)["attempts"][0]
    if attempt.error:
        return None
    # The wrong answer may have become an example, which the model would copy. The user's reason may help.
    sheet = [e for e in attempt.prompt.recall.sheet if not (e.kind is Kind.EXAMPLE and is_about(e, problem))]
    sheet += [comment_on(problem, given.comment)] if given.comment else []
    prompt = replace(attempt.prompt, recall=replace(attempt.prompt.recall, sheet=sheet))
    code = CodeUse(program=answered.program, is_answer=answered.is_program)
    attempt = replace(
        attempt, prompt=prompt, chosen=Candidate(0, answered.reply, code=code, answer=answered.answer)
    )
    state = run_graph(repair_graph(), updated([attempt]), context, listen, tracing=False)
    repaired = state["attempts"][0].repaired
    return outcome_of_repair(problem, repaired, Evidence.USER) if repaired else None
