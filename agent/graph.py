"""The one graph that every problem goes through."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from lampwright.agent.nodes import code, curate, recall, reward, search
from lampwright.agent.wave import Wave
from lampwright.rewards.verifiers import VERIFIERS

# The budget and the cap on code turns end every run. LangGraph's own limit must never be the one that does.
_NO_STEP_LIMIT = 10**9


class State(TypedDict):
    wave: Wave


def run_graph(wave: Wave) -> None:
    build_graph().invoke({"wave": wave}, {"recursion_limit": _NO_STEP_LIMIT})


@cache
def build_graph() -> CompiledStateGraph[State, None, State, State]:
    graph = StateGraph(State)

    def chain(**nodes: Callable[[Wave], None]) -> None:
        graph.add_sequence([(name, _on_wave(node)) for name, node in nodes.items()])

    def branch(source: str, condition: Callable[[Wave], object], *, then: str, otherwise: str) -> None:
        graph.add_conditional_edges(
            source, lambda s: then if condition(s["wave"]) else otherwise, [then, otherwise]
        )

    chain(recall=recall.recall, reuse=recall.reuse)
    chain(dispatch=search.dispatch)
    chain(propose=search.propose)
    chain(run_code=code.run_code)
    chain(follow_up=code.follow_up)
    chain(check=reward.check)
    chain(rate=reward.rate)
    chain(**{name: partial(reward.verify, name) for name in VERIFIERS})
    chain(score=reward.score, decide=search.decide)
    chain(adapt=search.adapt)
    chain(curate=curate.curate, record=curate.record)

    # A worker is handed problems whose prompts are built already, and leaves the learning to its driver.
    branch(START, lambda wave: wave.unprompted, then="recall", otherwise="propose")
    branch("reuse", lambda wave: wave.tools.dispatch, then="dispatch", otherwise="propose")
    graph.add_edge("dispatch", "curate")
    branch("propose", lambda wave: wave.unprompted, then="recall", otherwise="run_code")
    branch(
        "run_code",
        lambda wave: any(a.conversations for a in wave.active),
        then="follow_up",
        otherwise="check",
    )
    graph.add_edge("follow_up", "run_code")
    graph.add_conditional_edges("check", _judge, [next(iter(VERIFIERS)), "rate", "score"])
    graph.add_edge(next(reversed(VERIFIERS)), "score")
    graph.add_edge("rate", "score")
    branch("decide", lambda wave: wave.active, then="adapt", otherwise="curate")
    branch("adapt", lambda wave: wave.active, then="propose", otherwise="curate")
    graph.add_edge("record", END)
    return graph.compile()


def _judge(state: State) -> str:
    if reward.for_verifiers(state["wave"]):
        return next(iter(VERIFIERS))
    return "rate" if state["wave"].tools.reward_model else "score"


def _on_wave(node: Callable[[Wave], None]) -> Any:
    return lambda state: node(state["wave"])
