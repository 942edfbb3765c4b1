"""The one graph that every problem goes through, and the search subgraph inside it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import tracing_v2_callback_var
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langsmith import tracing_context

from lampwright.agent.caller import Runs, current_caller
from lampwright.agent.context import Context
from lampwright.agent.events import Listener
from lampwright.agent.nodes import Node, code, learn, recall, record, repair, replay, reward, search
from lampwright.agent.state import State, active, awaiting_recall, updated
from lampwright.rewards.verifiers import VERIFIERS

Graph = CompiledStateGraph[State, Context, State, State]

# The budget and the cap on code turns end every run. LangGraph's own limit must never be the one that does.
_NO_STEP_LIMIT = 10**9
# Each takes a thread. The setting `concurrency` bounds their requests.
_MOST_SERVED_SEARCHES = 256


@cache
def solving_graph() -> Graph:
    graph = StateGraph(State, Context)
    graph.add_sequence([("recall", _node(recall.recall)), ("reuse", _reuse), ("search", _reuse_and_search)])
    graph.add_sequence([("repair", _repair), ("learn", _node(learn.learn))])
    graph.add_sequence([("replay", _replay), ("record", _node(record.record))])
    graph.add_edge(START, "recall")
    graph.add_conditional_edges("search", _after_search, ["recall", "repair", "learn"])
    graph.add_conditional_edges("learn", _after_learning, ["replay", "record"])
    return graph.compile(checkpointer=False, name="lampwright")


@cache
def search_graph() -> Graph:
    graph = StateGraph(State, Context)
    graph.add_node("propose", _node(search.propose, asks_model=True))
    graph.add_node("run_code", _node(code.run_code))
    graph.add_node("follow_up", _node(code.follow_up, asks_model=True))
    graph.add_node("check", _node(reward.check))
    judges = {name: _node(partial(reward.verify, name), asks_model=True) for name in VERIFIERS}
    judges["rate"] = _node(reward.rate)
    for name, judge in judges.items():
        graph.add_node(name, judge).add_edge(name, "decide")
    graph.add_node("decide", _node(_in_turn(reward.score, search.decide)))
    graph.add_node("adapt", _node(search.adapt))

    graph.add_edge(START, "propose").add_edge("follow_up", "run_code")
    graph.add_conditional_edges("propose", code.after_propose, ["run_code", "check"])
    _branch(graph, "run_code", code.awaiting_follow_up, then="follow_up", otherwise="check")
    graph.add_conditional_edges("check", reward.judges, [*judges, "decide"])
    _branch(graph, "decide", active, then="adapt", otherwise=END)
    _branch(graph, "adapt", active, then="propose", otherwise=END)
    return graph.compile(checkpointer=False, name="search")


@cache
def worker_graph() -> Graph:
    """The search alone, for a worker whose driver does the rest."""
    return _alone("search", _search)


@cache
def recall_graph() -> Graph:
    return _alone("recall", _node(recall.recall))


@cache
def repair_graph() -> Graph:
    """The repair alone, for a right answer that the user gives afterwards."""
    return _alone("repair", _repair)


@cache
def _reusing_graph() -> Graph:
    graph = StateGraph(State, Context).add_sequence(
        [("reuse", _node(recall.reuse)), ("search", search_graph())]
    )
    return graph.add_edge(START, "reuse").compile(checkpointer=False)


def _alone(name: str, node: Any) -> Graph:
    return StateGraph(State, Context).add_node(name, node).add_edge(START, name).compile(checkpointer=False)


def run_graph(graph: Graph, state: State, context: Context, listener: Listener, *, tracing: bool) -> State:
    """Returns the last state."""
    last = State()
    with Runs() as runs:
        runs.start(partial(stream_graph, graph, state, context, listener, last, tracing=tracing))
        runs.serve()
    return last


def stream_graph(
    graph: Graph, state: State, context: Context, listener: Listener, last: State, *, tracing: bool
) -> None:
    """Keeps `last` up to date. LangSmith is sent nothing without `tracing`, whatever the environment says."""
    caller, config = current_caller.get(), RunnableConfig(recursion_limit=_NO_STEP_LIMIT)
    if not tracing:  # With no tracer at all, LangChain refuses to run under its older variables.
        tracing_v2_callback_var.set(BaseCallbackHandler())  # type: ignore[arg-type]
    chunks: Any = graph.stream(
        state, config, context=context, stream_mode=["custom", "values"], subgraphs=True
    )
    with tracing_context(enabled=tracing):
        for _, mode, chunk in chunks:
            caller.guard(partial(listener, *chunk) if mode == "custom" else partial(last.update, chunk))


def _goes_alone(context: Context) -> bool:
    """A local model searches the wave in shared passes. On a server, each problem goes at its own pace."""
    return context.card.base_url is not None and not context.models.run_search


def _reuse(state: State, runtime: Runtime[Context]) -> State:
    """Skills take time to run. Problems that go alone put that off, so that the server is not kept idle."""
    update: State = {} if _goes_alone(runtime.context) else _node(recall.reuse)(state, runtime)
    return update


def _reuse_and_search(state: State, runtime: Runtime[Context]) -> State:
    return _search(state, runtime, reuses=_goes_alone(runtime.context))


def _search(state: State, runtime: Runtime[Context], *, reuses: bool = False) -> State:
    context, attempts = runtime.context, active(state)
    if context.models.run_search:
        searched: State = _node(context.models.run_search)(state, runtime)
        return searched
    groups = [updated([attempt]) for attempt in attempts] if _goes_alone(context) else [updated(attempts)]
    # With one thread, a local model meets its verifiers in a fixed order, so its sums are the same each time.
    config = RunnableConfig(max_concurrency=_MOST_SERVED_SEARCHES if _goes_alone(context) else 1)
    groups = (_reusing_graph() if reuses else search_graph()).batch(groups, config, context=context)
    return updated(attempt for group in groups for attempt in group["attempts"].values())


def _after_search(state: State, runtime: Runtime[Context]) -> str:
    if awaiting_recall(state):
        return "recall"
    return "repair" if runtime.context.settings.memory.repairs else "learn"


def _repair(state: State, runtime: Runtime[Context]) -> State:
    """Each remedy runs the search subgraph again, for the misses that those before it did not mend."""

    def after(work: Node) -> State:
        return _applied(state, _node(work)(state, runtime))

    state = after(repair.diagnose)
    for remedy in repair.REMEDIES:
        if repair.missed(state) and (context := remedy.context(runtime.context)):
            own = runtime.override(context=context)
            retries = _node(remedy.start)(state, own)
            if active(retries):
                state = after(partial(remedy.conclude, _search(retries, own)))
    return after(repair.give_up)


def _after_learning(state: State, runtime: Runtime[Context]) -> str:
    return "replay" if replay.is_worthwhile(state, runtime.context) else "record"


def _replay(state: State, runtime: Runtime[Context]) -> State:
    """Each experiment runs the search subgraph again, with one entry more or fewer in the prompt."""
    for experiment in replay.EXPERIMENTS:
        own = runtime.override(context=replay.replaying(runtime.context))
        if active(replays := _node(experiment.start)(state, own)):
            state = _applied(
                state, _node(partial(experiment.conclude, _search(replays, own)))(state, runtime)
            )
    return state


def _in_turn(first: Node, second: Node) -> Node:
    def both(state: State, context: Context) -> State:
        state = _applied(state, first(state, context))
        return _applied(state, second(state, context))

    return both


def _applied(state: State, update: State) -> State:
    lessons = update.get("lessons", state.get("lessons", {}))
    return {"attempts": state["attempts"] | update["attempts"], "lessons": lessons}


def _node(work: Node, *, asks_model: bool = False) -> Any:
    """Does the work on the caller's thread, unless it only waits for a server, and streams its events."""

    def node(state: State, runtime: Runtime[Context]) -> State:
        caller, context = current_caller.get(), runtime.context
        job, only_waits = partial(work, state, context), asks_model and context.card.base_url
        update = caller.guard(job) if only_waits else caller.call(job, min(state["attempts"], default=0))
        for position, attempt in update.get("attempts", {}).items():
            for event in attempt.events[len(state["attempts"][position].events) :]:
                runtime.stream_writer((attempt.problem.id, event))
        return update

    return node


def _branch(
    graph: Any, source: str, condition: Callable[[State], object], *, then: str, otherwise: str
) -> None:
    graph.add_conditional_edges(
        source, lambda state: then if condition(state) else otherwise, [then, otherwise]
    )
