"""What the solver is shown."""

from lampwright.agent.backbones.base import Conversation, Message
from lampwright.memory.recall import Recall
from lampwright.memory.records import Kind
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem

_CODE_USE = (
    "If a search or a long calculation is needed, you may write one Python program in a fenced block and "
    "stop there. It will be run and you will see what it prints."
)
_LABELS = {Kind.NOTE: "Note", Kind.STRATEGY: "Strategy", Kind.PITFALL: "Pitfall"}


def solving_prompt(problem: Problem, recall: Recall, *, steps: bool, code: bool) -> Conversation:
    """Worked examples come as earlier turns: in one long message, small models solve the wrong problem."""
    rules = kind_of(problem).instruct(problem, steps=steps)
    worked = [(episode.question, episode.reply) for episode in recall.episodes]
    worked += [(e.cue, e.reply) for e in reversed(recall.sheet) if e.kind is Kind.EXAMPLE]
    turns = [
        turn for asked, reply in worked for turn in (Message("user", asked), Message("assistant", reply))
    ]
    parts = [problem.question, f"{rules} {_CODE_USE}" if code else rules]
    if lessons := [f"- {_LABELS[e.kind]}: {e.text}" for e in recall.sheet if e.kind in _LABELS]:
        parts[0] = f"The problem:\n{problem.question}"
        parts.insert(0, "\n".join(["From your cheatsheet. Use only what applies:", *lessons]))
    return (*turns, Message("user", "\n\n".join(parts)))


def output_prompt(status: str, output: str, *, is_last: bool) -> Message:
    outcome = "The program printed" if status == "ok" else f"The program failed ({status}) after printing"
    next_step = (
        "No more programs can be run." if is_last else "If that settles the problem, write no more code."
    )
    return Message("user", f"{outcome}:\n{output}\n\n{next_step} End with the final answer in \\boxed{{}}.")
