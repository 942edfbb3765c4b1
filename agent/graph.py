"""The one graph that every problem goes through."""

from functools import cache

from langgraph.graph import END, START

from lampwright.agent.context import Context
from lampwright.agent.learning.graph import learning_graph
from lampwright.agent.nodes.escalate import doubtful, escalate
from lampwright.agent.nodes.outcomes import lessons_from
from lampwright.agent.nodes.recall import recall
from lampwright.agent.nodes.record import record
from lampwright.agent.nodes.reuse import reuse
from lampwright.agent.search import search_graph
from lampwright.agent.state import Stage, State, attempts_at, with_attempts
from lampwright.agent.wiring import Graph, GraphBuilder, run_subgraph


@cache
def solving_graph() -> Graph:
    nodes = {
        "recall": recall,
        "reuse": reuse,
        "search": search,
        "escalate": escalate,
        "learn": learn,
        "record": record,
    }
    graph = GraphBuilder("lampwright", nodes)
    graph.chain(START, "recall", "reuse", "search")
    graph.branch("search", _after_search, ["recall", "escalate", "learn", "record"])
    graph.branch("escalate", _once_answered, ["learn", "record"])
    graph.chain("learn", "record", END)
    return graph.compile(search=search_graph(), learn=learning_graph())


def search(state: State, context: Context) -> State:
    unfinished = [attempt for attempt in state["attempts"].values() if attempt.stage is not Stage.DONE]
    return with_attempts(context.executor.search(unfinished, context) if unfinished else ())


def learn(state: State, context: Context) -> State:
    graded = lessons_from(state, context)
    learned = run_subgraph(learning_graph(), {"lessons": graded["lessons"]}, context)
    return graded | {"lessons": learned["lessons"]}


def _after_search(state: State, context: Context) -> str:
    if attempts_at(state, Stage.RECALL):  # A server cut the prompt short, so it needs a shorter one.
        return "recall"
    return "escalate" if doubtful(state, context) else _once_answered(state, context)


def _once_answered(_: State, context: Context) -> str:
    return "learn" if context.memory_settings.learns else "record"
