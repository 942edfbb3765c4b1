"""One reply from the served model, kept within its context."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from lampwright.agent.backbones.base import Conversation, Message, overflow, without_system_role
from lampwright.agent.backbones.openai import tokens
from lampwright.agent.backbones.openai.catalogue import look_up
from lampwright.agent.backbones.openai.completion import Completion
from lampwright.agent.backbones.openai.connection import Connection, Listener
from lampwright.agent.backbones.openai.faults import (
    BadKeyError,
    BadPromptError,
    DeniedError,
    NotFoundError,
    RefusedError,
    TooLongError,
)
from lampwright.agent.backbones.openai.journal import ReplyJournal
from lampwright.agent.backbones.openai.tokenizers import TOKENIZERS, Tokenizer
from lampwright.agent.spending import CuratorsMeter, Meter
from lampwright.rewards.generation import Cost
from lampwright.tasks.errors import InputError

ASSUMED_CONTEXT = 8192

_REFUSES_SYSTEM_ROLE = re.compile(
    r"system\W+(?:role|message|prompt)|role\b.*\bsystem|roles must alternate|developer instruction",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"(?:invalid|unknown|valid|no such) (?:model|deployment)|model.*not (?:found|exist)", re.I
)
_SMALLEST_CONTEXT = 256
"""A count of prompt tokens below this is a server's bad bookkeeping, not the size of its context."""


@dataclass(frozen=True)
class _Prompt:
    path: str
    body: dict[str, object]
    fewest: int
    likely: int
    """These are a lower bound and an estimate of its tokens, which are equal where the server counts."""
    begun: int
    """This many of its tokens are the start of the reply."""


class Chat:
    def __init__(
        self,
        connection: Connection,
        model: str,
        notify: Callable[[str], None],
        extra_body: Mapping[str, object],
    ) -> None:
        self.meter: Meter | CuratorsMeter | None = None
        self.journal: ReplyJournal | None = None
        connection.before_request = lambda: self.meter.refuse_more() if self.meter else None
        self._extra_body, self._unlisted = extra_body, ""
        self.context = ASSUMED_CONTEXT
        self._connection = connection
        self._model = model
        self._notify = notify
        self._tokenizer: Tokenizer | None = None
        self._has_warned_of_counts = False
        self._has_system_role = True

    async def open(self, context: int | None) -> None:
        served = await look_up(self._connection, self._model)
        self._unlisted = served.unlisted
        self.context = min(filter(None, (context, served.context)), default=ASSUMED_CONTEXT)
        if served.owned_by in TOKENIZERS:
            self._tokenizer = TOKENIZERS[served.owned_by](self._connection, self._model)
        try:
            await self.count((Message("user", "Hello"),))
        except (BadKeyError, DeniedError, NotFoundError, RefusedError):  # A proxy may pass on /v1 alone.
            self._tokenizer = None

    async def count(self, messages: Conversation) -> int:
        messages = messages if self._has_system_role else without_system_role(messages)
        if self._tokenizer is None:
            return tokens.estimate_prompt(messages)
        return len(await self._tokenizer.prompt(messages))

    async def reply(
        self, messages: Conversation, max_tokens: int, listener: Listener, begun: str = "", **sampling: object
    ) -> tuple[Completion, Cost]:
        """Returns what the model writes after `begun`. Raises RefusedError if the server refuses this one."""
        if self._has_system_role:
            try:
                return await self._reply(messages, max_tokens, listener, begun, sampling)
            except RefusedError as refusal:
                if messages[0].role != "system" or not _REFUSES_SYSTEM_ROLE.search(str(refusal)):
                    raise
                self._has_system_role = False
        return await self._reply(without_system_role(messages), max_tokens, listener, begun, sampling)

    async def _reply(
        self,
        messages: Conversation,
        max_tokens: int,
        listener: Listener,
        begun: str,
        sampling: dict[str, object],
    ) -> tuple[Completion, Cost]:
        prompt = await self._prepare(messages, begun)
        room = max_tokens - prompt.begun
        if reason := overflow(prompt.fewest - prompt.begun, max_tokens, self.context):
            raise TooLongError(reason)
        if room <= 0:
            return Completion(finish_reason="length"), Cost()
        body = {**self._extra_body, "model": self._model, **prompt.body, "max_tokens": room, **sampling}
        try:
            completion = await self._complete(prompt.path, body, listener)
        except RefusedError as refusal:
            if begun and not isinstance(refusal, TooLongError | BadPromptError):
                raise InputError(
                    "This server cannot continue an unfinished reply. Use a solver that writes whole "
                    f"replies, such as best-of-n, or serve the model with vLLM or llama.cpp. {refusal}"
                ) from None
            raise
        self._check_all_was_read(completion.usage.prompt_tokens, tokens.at_least(messages))
        estimated = min(room, tokens.estimate(completion.reasoning + completion.text))
        written = completion.usage.completion_tokens or estimated
        cost = Cost(1, written, completion.usage.prompt_tokens or prompt.likely, written)
        if self.meter:
            self.meter.count(cost)
        return completion, cost

    async def _complete(self, path: str, body: dict[str, object], listener: Listener) -> Completion:
        if self.journal and (saved := self.journal.take(body)):
            return saved
        try:
            completion = await self._connection.complete(path, body, listener)
        except (NotFoundError, RefusedError) as error:  # For a name that is not listed, this request decides.
            if self._unlisted and (isinstance(error, NotFoundError) or _UNKNOWN_MODEL.search(str(error))):
                raise InputError(self._unlisted) from None
            raise
        self._unlisted = ""
        if self.journal:
            self.journal.add(body, completion)
        return completion

    async def _prepare(self, messages: Conversation, begun: str) -> _Prompt:
        sent = (*messages, Message("assistant", begun)) if begun else messages
        path = "/chat/completions"
        body: dict[str, object] = {"messages": list(map(asdict, sent))}
        if self._tokenizer is None:
            fewest, likely = tokens.at_least(sent), tokens.estimate_prompt(sent)
            return _Prompt(path, body, fewest, likely, tokens.estimate(begun))
        written = await self._tokenizer.text(begun) if begun else []
        whole = await self._tokenizer.prompt(messages) + written
        if begun:  # Chat endpoints differ on a trailing assistant message; raw completion does not.
            path, body = "/completions", {"prompt": whole}
        return _Prompt(path, body, len(whole), len(whole), len(written))

    def _check_all_was_read(self, reported: int | None, fewest: int) -> None:
        """Ollama drops what does not fit, and only its count of prompt tokens shows it."""
        if not reported or reported >= fewest:
            return
        shortfall = f"The server read {reported:,} tokens of a prompt of {fewest:,} or more"
        if reported < _SMALLEST_CONTEXT:
            if not self._has_warned_of_counts:
                self._notify(f"{shortfall}. It either miscounts or has a tiny context.")
            self._has_warned_of_counts = True
            return
        if reported < self.context:
            self.context = reported
            self._notify(
                f"{shortfall}, so prompts are now kept within that. "
                "Raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama) to use the whole cheatsheet."
            )
        raise TooLongError(f"{shortfall}.")
