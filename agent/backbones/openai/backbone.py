"""The `Backbone` protocol on top of a served model."""

import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cache, partial

from lampwright.agent.backbones.base import (
    STEP_SEPARATOR,
    ConcurrentBackbone,
    Conversation,
    Judgement,
    Message,
    Piece,
    Request,
    Watcher,
)
from lampwright.agent.backbones.openai import tokens, verdicts
from lampwright.agent.backbones.openai.chat import Chat
from lampwright.agent.backbones.openai.completion import Completion
from lampwright.agent.backbones.openai.connection import RETRY_WAITS, Connection
from lampwright.agent.backbones.openai.faults import BadPromptError, RefusedError, TooLongError
from lampwright.agent.backbones.openai.journal import ReplyJournal
from lampwright.agent.backbones.openai.portal import Portal, gather
from lampwright.agent.spending import CuratorsMeter, Meter
from lampwright.rewards.generation import Cost, Ending, Generation
from lampwright.tasks.errors import InputError
from lampwright.tasks.fences import after_program

_VERDICT_TOKENS = 8
_ALTERNATIVES = 20
_REASONED_VERDICT_TOKENS = 2048
_SEEDS = 2**31  # The range that every server takes. To llama.cpp, -1 means a random seed.
_STEP = re.compile(rf"\s*\S.*?{re.escape(STEP_SEPARATOR)}", re.DOTALL)

_Watcher = Callable[[Sequence[Piece]], None]


class ServerBackbone(ConcurrentBackbone):
    """Any number of threads may share one. Watchers and notices are called on its event loop's thread."""

    def __init__(
        self,
        model: str,
        base_url: str,
        *,
        concurrency: int = 4,
        context: int | None = None,
        api_key: str | None = None,
        extra_body: Mapping[str, object] | None = None,
        notify: Callable[[str], None],
        retry_waits: Sequence[float] = RETRY_WAITS,
    ) -> None:
        if concurrency < 1 or (context is not None and context < 1):
            raise InputError("A server's concurrency and context must be at least 1.")
        connection = Connection(base_url, concurrency, retry_waits, notify, api_key)
        self._chat = Chat(connection, model, notify, extra_body or {})
        self._notify_once = cache(notify)
        self._verdicts_need_room = False
        self._portal = Portal(connection.close)
        self._stop = weakref.finalize(self, self._portal.close)
        self._stop.atexit = False
        gather([self._portal.submit(partial(self._chat.open, context))])

    @property
    def context(self) -> int:
        """It shrinks if the server turns out to cut prompts short."""
        return self._chat.context

    def account(self, meter: Meter | CuratorsMeter | None, journal: ReplyJournal | None) -> None:
        self._chat.meter, self._chat.journal = meter, journal

    def count_tokens(self, messages: Conversation) -> int:
        try:
            return gather([self._portal.submit(partial(self._chat.count, messages))])[0]
        except RefusedError:  # Generating from it will fail too, for that problem alone.
            return tokens.estimate_prompt(messages)

    def submit_request(self, request: Request, watch: _Watcher | None) -> Future[Generation]:
        if request.clamps or request.latents:
            raise InputError("A server does not expose latents.")
        return self._portal.submit(partial(self._generate, request, watch))

    def submit_question(self, text: str, question: str) -> Future[Judgement]:
        return self._portal.submit(partial(self._judge, f"{text}\n\n{question}"))

    def generate(self, requests: Sequence[Request], watch: Watcher | None = None) -> list[Generation]:
        return gather([self.submit_request(r, watch and partial(watch, i)) for i, r in enumerate(requests)])

    def judge(self, texts: Sequence[str], question: str) -> list[Judgement]:
        return gather([self.submit_question(text, question) for text in texts])

    def forget(self) -> None:
        """Nothing is kept here. Reusing a prompt's prefix is the server's own business."""

    def close(self) -> None:
        """Abandons every request in progress, on any thread. Garbage collection does this too."""
        self._stop()

    async def _generate(self, request: Request, watch: _Watcher | None) -> Generation:
        begun = request.after.text if request.after else ""

        def read(completion: Completion) -> tuple[str, bool]:
            """Returns the whole reply so far, and whether it has completed the step that was asked for."""
            new = completion.text.removeprefix(begun)  # Some servers repeat the part that they were given.
            may_pause = request.one_step and not begun.startswith(completion.text)
            # Not the server's `stop`, whose finish reason cannot be told from the end of the reply.
            step = _STEP.match(new) if may_pause else None
            return begun + (step[0] if step else new), step is not None

        def listen(completion: Completion) -> bool:
            text, paused = read(completion)
            if watch and completion.text:
                watch([Piece(text)])
            # A reply that ends by itself is heard out, since the server then says what it cost.
            return paused or (request.ends_at_program and bool(after_program(text)))

        sampling = {"temperature": request.temperature, "seed": request.seed % _SEEDS}
        if is_whole := not (request.after or request.one_step):
            sampling["logprobs"] = True
        try:
            completion, cost = await self._chat.reply(
                request.messages, request.max_tokens, listen, begun, **sampling
            )
        except RefusedError as refusal:
            return Generation.failed(str(refusal))
        text, paused = read(completion)
        if not paused and (fault := _fault_in(completion, text)):
            return Generation("", "error", cost, fault)
        ending: Ending = "step" if paused else "length" if completion.finish_reason == "length" else "end"
        return Generation(text, ending, cost, logprob=completion.logprob if is_whole else None)

    async def _judge(self, prompt: str) -> Judgement:
        cost = Cost()
        messages = (Message("user", prompt),)
        room_to_reason = min(_REASONED_VERDICT_TOKENS, self.context // 2)
        for cap in (room_to_reason,) if self._verdicts_need_room else (_VERDICT_TOKENS, room_to_reason):
            try:
                completion, spent = await self._chat.reply(
                    messages, cap, lambda _: False, temperature=0, logprobs=True, top_logprobs=_ALTERNATIVES
                )
            except (TooLongError, BadPromptError):
                return Judgement(None, cost)
            except RefusedError as refusal:
                if cap < room_to_reason:  # Some servers take no cap this small.
                    continue
                self._notify_once(f"Some verifiers' verdicts are missing. {refusal}")
                return Judgement(None, cost)
            self._verdicts_need_room |= cap == room_to_reason
            cost += spent
            gap = verdicts.gap_in(completion)
            if gap is not None or not verdicts.is_reasoning(completion):
                break
            self._verdicts_need_room = True
        return Judgement(gap, cost)


def _fault_in(completion: Completion, text: str) -> str | None:
    """Why this is no reply at all, which must not be graded as a wrong one."""
    if completion.refusal:
        return f"The model refused: {completion.refusal[:400]}"
    if completion.calls_tool:
        return "The model called a tool instead of replying."
    if completion.finish_reason not in ("stop", "length", None):
        return f"The server ended the reply with {completion.finish_reason[:80]}."
    if completion.reasoning and not text.strip():
        return "The model wrote only reasoning. It may need more tokens."
    return None if text.strip() else "The server's reply was empty."
