"""Lampwright as a node of your own LangGraph graph, which then waits for a reviewer's verdict.

python examples/langgraph_agent.py
"""

from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from lampwright import Solver
from lampwright.events import Scored


class Ticket(TypedDict, total=False):
    question: str
    answer: str | None
    uid: str
    learned: list[int]


with Solver("countdown-tiny", memory="tickets.db") as solver:

    def review(ticket: Ticket) -> Ticket:
        is_right = interrupt(f"Is {ticket['answer']} right?")
        return {"learned": solver.feedback(ticket["uid"], right=is_right).learned}

    builder = StateGraph(Ticket).add_node("solve", solver.graph).add_node(review)
    agent = builder.add_edge(START, "solve").add_edge("solve", "review").compile(InMemorySaver())

    thread = {"configurable": {"thread_id": "ticket-1"}}
    question = {"question": "Make 79 from 7 12 13"}
    for _, event in agent.stream(question, thread, stream_mode="custom", subgraphs=True):
        if isinstance(event, Scored):
            print(f"Candidate {event.candidate + 1}: {event.answer}, reward {event.reward:.1f}")

    print(agent.get_state(thread).interrupts[0].value)
    ticket = agent.invoke(Command(resume=True), thread)
    print(f"Your verdict confirmed entries {ticket['learned']}.")
