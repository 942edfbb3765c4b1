"""Gives the user's feedback to an agent's memory, with a model only where reasoning has to be found."""

from contextlib import ExitStack, closing
from dataclasses import replace

from lampwright.agent.agent import Agent
from lampwright.agent.context import Context
from lampwright.agent.events import Listener
from lampwright.agent.learning.feedback import Feedback, give_feedback, read_feedback
from lampwright.agent.result import Result
from lampwright.memory.answers import Answer
from lampwright.tasks.given import make_item

_NO_SERVER = (
    "Only the answer is stored. Give --model and --base-url, and working that reaches it is looked for."
)


def teach(
    agent: Agent,
    result: Result | str,
    right: bool | None,
    answer: object,
    comment: str | None,
    *,
    listener: Listener | None = None,
    may_call_model: bool = True,
) -> Feedback:
    agent.asked.refuse_unless_learning()
    with agent.lock, ExitStack() as stack:

        def with_model(answered: Answer) -> Context | None:
            if not may_call_model or (repairer := _repairer(agent, answered, stack)) is None:
                return None
            repairer.load()
            context = replace(repairer.context({}, listener=listener), memory=agent.memory)
            stack.callback(context.backbone.forget)
            stack.callback(context.calls.close)
            return context

        uid = result if isinstance(result, str) else _adopted(agent, result)
        given = read_feedback(Answer.load(agent.memory, uid), right, answer, comment, agent.asked.checker)
        return give_feedback(uid, given, agent.context({}), with_model)


def _repairer(agent: Agent, answered: Answer, stack: ExitStack) -> Agent | None:
    """The agent's own model, or else the one that gave the answer. A server is never contacted unasked."""
    if agent.runtime.has_found_model or agent.asked.model or agent.asked.host:
        return agent
    if answered.is_served or not answered.model:
        agent.notify(_NO_SERVER)
        return None
    return stack.enter_context(closing(agent.with_settings(agent.asked, answered.model)))


def _adopted(agent: Agent, result: Result) -> str:
    """The result's uid. If another memory stored it, or none did, this one learns of it now."""
    uid = result.uid or f"{result.run.get('id')}-{result.position}"
    if agent.memory.answer(uid) is None and result.status != "error":
        spec = replace(agent.asked.spec, instructions=result.run["settings"].get("instructions", ""))
        problem = make_item(result.position, result.question, None, result.task, spec).problem
        Answer(problem=problem, reply=result.reply, answer=result.answer).save(agent.memory, uid)
    return uid
