"""Code use: run the program in a reply, and show the model its output, for a bounded number of turns."""

from lampwright.agent.backbones.base import Conversation, Message, Request
from lampwright.agent.events import Executed
from lampwright.agent.prompts import output_prompt
from lampwright.agent.solvers.search import Candidate
from lampwright.agent.wave import Attempt, Wave
from lampwright.memory.learning import answer_of
from lampwright.tasks.kinds import kind_of
from lampwright.tasks.sandbox import split_at_program

_SHOWN_OUTPUT = 2000


def run_code(wave: Wave) -> None:
    if not wave.tools.runs_code:
        return
    for attempt in wave.active:
        with attempt.isolated():
            for candidate in attempt.pending:
                if candidate.generation and not (candidate.turns or candidate.is_partial):
                    attempt.conversations[candidate] = (
                        *attempt.prompt,
                        Message("assistant", candidate.reply),
                    )
            for candidate in list(attempt.conversations):
                if conversation := _run(wave, attempt, candidate):
                    attempt.conversations[candidate] = conversation
                else:
                    del attempt.conversations[candidate]


def follow_up(wave: Wave) -> None:
    waiting = [(attempt, candidate) for attempt in wave.active for candidate in attempt.conversations]
    cap = wave.tools.settings.max_tokens or 0
    work = [(attempt, Request(attempt.conversations[candidate], cap)) for attempt, candidate in waiting]
    for (attempt, candidate), generation in zip(
        waiting, wave.generate(wave.tools.backbone, work), strict=True
    ):
        if generation.error:  # The conversation has outgrown the context. What it has so far stands.
            del attempt.conversations[candidate]
            continue
        attempt.conversations[candidate] += (Message("assistant", generation.text),)
        candidate.reply = candidate.transcript + generation.text
        candidate.finished = generation.ending == "end"


def _run(wave: Wave, attempt: Attempt, candidate: Candidate) -> Conversation | None:
    """Runs the program of the candidate's latest turn. Returns the conversation to go on with, if any."""
    most, checker = wave.tools.settings.code_turns, attempt.checker
    *earlier, turn = attempt.conversations[candidate]
    # What follows a program is the output that the model imagined, which it must not see again.
    program, written = split_at_program(turn.content)
    candidate.turns += 1
    if program is None or candidate.turns > most:
        return None
    execution = wave.tools.sandbox.run(program)
    output, is_repeat = _shortened(execution.output.strip()), program == candidate.program
    wave.emit(attempt, Executed(candidate.number, execution.status, output))
    if not is_repeat:
        candidate.transcript += f"{written}\n\nOutput:\n```\n{output}\n```\n\n"
    if execution.status == "ok":
        candidate.program = program
    if checker and candidate.finished and checker(attempt.problem, candidate.reply).correct:
        return None
    # A model that answers a program's output with the same program has nothing to add to it.
    if execution.status == "ok" and (checker or is_repeat):
        if answer := answer_of(attempt.problem, execution.output, checker):
            candidate.reply, candidate.finished = (
                f"{candidate.transcript}The answer is {kind_of(attempt.problem).present(answer)}",
                True,
            )
        if answer or is_repeat:
            return None
    shown = output_prompt(execution.status, output, is_last=candidate.turns == most)
    return (*earlier, Message("assistant", written), shown)


def _shortened(output: str) -> str:
    if (extra := len(output) - _SHOWN_OUTPUT) <= 0:
        return output
    half = _SHOWN_OUTPUT // 2
    return f"{output[:half]}\n[{extra:,} characters left out]\n{output[-half:]}"
