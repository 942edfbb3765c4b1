"""Gives the user's feedback to an agent's memory, with a model only where reasoning has to be found."""

from contextlib import ExitStack, closing
from dataclasses import replace

from lampwright.agent.agent import Agent
from lampwright.agent.cheatsheets import sheet_request
from lampwright.agent.context import Context
from lampwright.agent.events import Listener
from lampwright.agent.learning.feedback import Feedback, give_feedback, read_feedback
from lampwright.agent.learning.rules import optional_revision, revise_rules
from lampwright.agent.result import Result
from lampwright.agent.settings import Settings
from lampwright.agent.spending import Meter
from lampwright.memory.answers import Answer
from lampwright.memory.cheatsheets import Cheatsheet, Finder, SheetRequest, cheatsheet_of_scope
from lampwright.memory.rules import Schedule
from lampwright.rewards.grader import Grader
from lampwright.tasks.given import make_item
from lampwright.tasks.problem import Item, TaskSpec, Turn

_NO_SERVER = (
    "Only the answer is stored. Give --model and --base-url, and working that reaches it is looked for."
)
_DECIDING = (*vars(TaskSpec()), "cheatsheet", "template", "check", "base_url", "host", "curator_base_url")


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
        answered = Answer.load(agent.memory, uid)
        given = read_feedback(answered, right, answer, comment, agent.asked.checker)
        context = replace(agent.context({}), sheets={0: _cheatsheet_of(answered, agent)})
        feedback = give_feedback(uid, given, context, with_model)
        if may_call_model and given.right is False:
            _revise_rules(agent, answered)
        return feedback


def _revise_rules(agent: Agent, answered: Answer) -> None:
    sheet = _cheatsheet_of(answered, agent)
    with optional_revision(agent.notify):
        if Schedule.of(sheet).is_due and agent.has_curator:
            graders = {0: Grader(Item(answered.problem))}
            with agent.metered(Meter(agent.settings)):
                revise_rules(replace(agent.context({}), graders=graders, sheets={0: sheet}))


def keep_answer(agent: Agent, uid: str, answered: Answer, request: SheetRequest) -> None:
    """Stores an answer that was given elsewhere, so that it can have feedback."""
    problem, sheet = Finder(agent.memory).find(answered.problem, request)
    scope = agent.memory.scopes.register(sheet.scope)
    answered.model_copy(update={"problem": problem, "scope": scope}).save(agent.memory, uid)


def _cheatsheet_of(answered: Answer, agent: Agent) -> Cheatsheet:
    """Feedback goes where the problem was solved, whatever task the settings describe now."""
    if scope := agent.memory.scopes.get(answered.scope):
        return cheatsheet_of_scope(agent.memory, scope, answered.problem, agent.sorter.request.servers)
    return Finder(agent.memory).find(answered.problem, agent.sorter.request)[1]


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
        settings = _settings_behind(result, agent.asked)
        problem = make_item(result.position, result.question, None, result.task, settings.spec).problem
        # A result does not have its conversation. This stands for it, and matches no other.
        history = (Turn("user", f"(the conversation of {uid})"),) if "turns" in result.definition else ()
        problem = replace(
            problem, preamble=problem.question[: result.definition.get("preamble", 0)], history=history
        )
        answered = Answer(problem=problem, reply=result.reply, answer=result.answer)
        keep_answer(agent, uid, answered, sheet_request(settings))
    return uid


def _settings_behind(result: Result, asked: Settings) -> Settings:
    """Those that decide its cheatsheet. They only describe it: no checker is loaded and no server called."""
    recorded = result.run.get("settings", {}) | result.definition
    values = {name: recorded.get(name) for name in _DECIDING}
    if result.task == "label" and not values["labels"]:  # An earlier release did not record a file's labels.
        values["labels"] = asked.labels
    return Settings.checked(values | {"cheatsheet": asked.cheatsheet or values["cheatsheet"]})
