"""Code use: run the program in a reply, and show the model its output, for a bounded number of turns."""

from collections.abc import Sequence
from dataclasses import replace

from langgraph.runtime import Runtime

from lampwright.agent.backbones.base import Message
from lampwright.agent.context import Context
from lampwright.agent.events import Executed
from lampwright.agent.nodes import for_each
from lampwright.agent.prompts import mending_prompt, output_prompt
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.state import Attempt, State, active, updated
from lampwright.memory.learning import answer_of
from lampwright.rewards.generation import Generation
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.problem import Problem
from lampwright.tasks.sandbox import split_at_program

_SHOWN_OUTPUT = 2000


def after_propose(state: State, runtime: Runtime[Context]) -> str:
    return "run_code" if runtime.context.runs_code else "check"


@for_each
def run_code(attempt: Attempt, context: Context) -> Attempt:
    ran = [_run(candidate, attempt, context) for candidate in attempt.pending]
    attempt = replace(attempt, pending=tuple(candidate for candidate, _ in ran))
    return attempt.logging(*(event for _, event in ran if event))


def awaiting_follow_up(state: State) -> list[Attempt]:
    return [attempt for attempt in active(state) if any(c.code.conversation for c in attempt.pending)]


def follow_up(state: State, context: Context) -> State:
    longest, followed = context.settings.search.max_tokens, []
    work = [
        (a, [a.prompt_of(c).request(c.code.conversation, longest) for c in a.pending if c.code.conversation])
        for a in awaiting_follow_up(state)
    ]
    for attempt, generations in context.generate(context.models.backbone, work):
        pending = (_continued(c, generations.pop(0)) if c.code.conversation else c for c in attempt.pending)
        followed.append(replace(attempt, pending=tuple(pending)))
    return updated(followed)


def answered_by(candidate: Candidate, problem: Problem, program: str, output: str) -> Candidate | None:
    """The candidate as this program alone. None if what it printed is no answer."""
    if (answer := answer_of(problem, output, None)) is None:
        return None
    transcript = _with_output(f"```python\n{program}\n```", _shortened(output.strip()))
    code = replace(candidate.code, transcript=transcript, program=program, is_answer=True)
    reply = f"{transcript}The answer is {kind_of(problem).present(answer)}"
    return replace(candidate, reply=reply, finished=True, code=code)


def _with_output(written: str, output: str) -> str:
    return f"{written}\n\nOutput:\n```\n{output}\n```\n\n"


def _continued(candidate: Candidate, turn: Generation) -> Candidate:
    code = candidate.code
    if turn.error:  # The conversation has outgrown the context. What it has so far stands.
        return replace(candidate, code=replace(code, conversation=()))
    code = replace(code, conversation=(*code.conversation, Message("assistant", turn.text)))
    return replace(candidate, reply=code.transcript + turn.text, finished=turn.ending == "end", code=code)


def _run(candidate: Candidate, attempt: Attempt, context: Context) -> tuple[Candidate, Executed | None]:
    """Runs the program of the candidate's latest turn. Its conversation is kept if it is to go on."""
    code, problem, most = candidate.code, attempt.problem, context.settings.search.code_turns
    if not (code.conversation or (candidate.generation and not code.turns and not candidate.is_partial)):
        return candidate, None
    prompt = attempt.prompt_of(candidate)
    if not (prompt.asks_program or kind_of(problem).runs_programs):
        return candidate, None
    *earlier, turn = code.conversation or (*prompt.messages, Message("assistant", candidate.reply))
    code = replace(code, turns=code.turns + 1, conversation=())
    # What follows a program is the output that the model imagined, which it must not see again.
    program, written = split_at_program(turn.content)
    if program is None or code.turns > most:
        # A program that was to print the answer and did not has none, whatever numbers it contains.
        finished = candidate.finished and not (program and prompt.asks_program)
        return replace(candidate, code=code, finished=finished), None
    execution, checker = context.sandbox.run(program), context.checker_of(attempt)
    output, is_repeat = _shortened(execution.output.strip()), program == code.program
    if not is_repeat:
        code = replace(code, transcript=code.transcript + _with_output(written, output))
    if execution.status == "ok":
        code = replace(code, program=program)
    candidate, event = replace(candidate, code=code), Executed(candidate.number, execution.status, output)
    if prompt.asks_program:
        if execution.status == "ok" and (answered := answered_by(candidate, problem, program, output)):
            return answered, event
        if code.turns == most or Message("assistant", written) in earlier:
            return replace(candidate, finished=False), event
        return _going_on(candidate, earlier, written, mending_prompt(execution.status, output)), event
    if checker and candidate.finished and checker(problem, candidate.reply).correct:
        return candidate, event
    # A model that answers a program's output with the same program has nothing to add to it.
    if execution.status == "ok" and (checker or is_repeat):
        if answer := answer_of(problem, execution.output, checker):
            reply = f"{code.transcript}The answer is {kind_of(problem).present(answer)}"
            return replace(candidate, reply=reply, finished=True), event
        if is_repeat:
            return candidate, event
    shown = output_prompt(execution.status, output, is_last=code.turns == most)
    return _going_on(candidate, earlier, written, shown), event


def _going_on(candidate: Candidate, earlier: Sequence[Message], written: str, shown: Message) -> Candidate:
    conversation = (*earlier, Message("assistant", written), shown)
    return replace(candidate, code=replace(candidate.code, conversation=conversation))


def _shortened(output: str) -> str:
    if (extra := len(output) - _SHOWN_OUTPUT) <= 0:
        return output
    half = _SHOWN_OUTPUT // 2
    return f"{output[:half]}\n[{extra:,} characters left out]\n{output[-half:]}"
