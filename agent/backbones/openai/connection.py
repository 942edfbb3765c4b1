"""Requests to the server: a bounded number at a time, retried while the fault may pass."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import openai
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from lampwright.agent.backbones.openai.completion import Completion
from lampwright.agent.backbones.openai.credentials import Credentials
from lampwright.agent.backbones.openai.dialect import Dialect
from lampwright.agent.backbones.openai.faults import (
    BadPromptError,
    DeniedError,
    RefusedError,
    TooLongError,
    TransientError,
    interpret,
)
from lampwright.tasks.errors import InputError, LampwrightError

T = TypeVar("T")

RETRY_WAITS = (0, 1, 2, 4, 8, 16, 30)
"""Each retry waits this many seconds. The first is for a kept connection that the server had just closed."""
LONGEST_WAIT = 300
# A request that goes on failing is given up, once the server has twice answered another in between.
_RETRIES_BEFORE_DOUBT, _FAILURES_ALONE = 2, 2

Listener = Callable[[Completion], bool]
"""Sees the reply after each chunk, and returns True once it has enough."""


class Connection:
    def __init__(
        self,
        base_url: str,
        concurrency: int,
        retry_waits: Sequence[float],
        notify: Callable[[str], None],
        api_key: str | None = None,
    ) -> None:
        self.base_url = _checked_url(base_url)
        self.before_request: Callable[[], None] = lambda: None
        """It is called once a request has its turn, and may raise to stop the run."""
        self._credentials = Credentials.of(self.base_url, api_key)
        # The client's own retries would not cover a stream that breaks, nor tell a quota from a rate limit.
        self._client = openai.AsyncOpenAI(
            base_url=self.base_url,
            api_key=self._credentials.key,
            default_headers=cast(Mapping[str, str], self._credentials.headers),
            max_retries=0,
        )
        self._slots = asyncio.Semaphore(concurrency)
        self._retry_waits = retry_waits
        self._dialect = Dialect(notify)
        self._notify = notify

    async def get(self, url: str) -> object:
        """This is the first contact, so a server that is down is reported within seconds."""
        return await self._retried(lambda: self._client.get(url, cast_to=object), self._retry_waits[:2])

    async def post(self, url: str, body: Mapping[str, Any]) -> object:
        return await self._retried(
            lambda: self._client.post(url, body=body, cast_to=object), self._retry_waits
        )

    async def complete(self, path: str, body: Mapping[str, Any], listener: Listener) -> Completion:
        streamed = {**body, "stream": True, "stream_options": {"include_usage": True}}
        answers_others = partial(self._answers_a_greeting, body["model"])
        async with self._slots:  # Held while waiting too, which eases the load on a server that is busy.
            self.before_request()
            is_trying_without = False
            while True:
                sent = self._dialect.translate(streamed)
                if is_trying_without:
                    sent = {name: value for name, value in sent.items() if "logprobs" not in name}
                try:
                    completion = await self._retried(
                        partial(self._receive, path, sent, listener), self._retry_waits, answers_others
                    )
                    break
                except (TooLongError, BadPromptError):
                    raise
                except (RefusedError, DeniedError) as refusal:
                    if self._dialect.adapt(sent, str(refusal)):
                        continue
                    if isinstance(refusal, DeniedError) and await answers_others():  # As moderation does.
                        raise BadPromptError(str(refusal)) from None
                    if not (isinstance(refusal, RefusedError) and self._dialect.may_be_over_logprobs(sent)):
                        raise
                    is_trying_without = True
        self._dialect.accept(sent)
        if is_trying_without:
            self._dialect.drop("logprobs")
        return completion

    async def close(self) -> None:
        await self._client.close()

    async def _receive(self, path: str, body: Mapping[str, Any], listener: Listener) -> Completion:
        completion = Completion()
        stream = await self._client.post(
            path, body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
        )
        async with stream:
            if "json" in stream.response.headers.get("content-type", ""):
                completion.add(await _whole_reply(stream))
                if completion.text or completion.finish_reason or completion.refusal or completion.calls_tool:
                    listener(completion)
                    return completion
            else:
                async for chunk in stream:
                    completion.add(chunk)
                    if listener(completion):
                        return completion
        if completion.finish_reason is None:
            raise TransientError("the reply broke off")
        return completion

    async def _answers_a_greeting(self, model: str) -> bool:
        """Tells a fault of one prompt from an outage."""
        greeting = {"model": model, "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 16}
        sent = self._dialect.translate(greeting)
        try:
            await self._retried(partial(self._receive, "/chat/completions", sent, lambda _: False), ())
        except LampwrightError as error:
            return isinstance(error, RefusedError)
        return True

    async def _retried(
        self,
        attempt: Callable[[], Awaitable[T]],
        waits: Sequence[float],
        answers_others: Callable[[], Awaitable[bool]] | None = None,
    ) -> T:
        """Retries a transient fault after each wait. `answers_others` tells a bad prompt from an outage."""
        failed_alone = 0

        async def give_up_or_probe(state: RetryCallState) -> None:
            nonlocal failed_alone
            fault, is_last = _fault_of(state), state.attempt_number > len(waits)
            if not fault.is_general and failed_alone >= (1 if is_last else _FAILURES_ALONE):
                raise BadPromptError(f"The server keeps failing on this prompt, and answers others: {fault}")
            if is_last:
                raise LampwrightError(f"The server at {self.base_url} is not answering: {fault}")
            if answers_others and state.attempt_number > _RETRIES_BEFORE_DOUBT:
                failed_alone = failed_alone + 1 if not fault.is_general and await answers_others() else 0

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            after=give_up_or_probe,
            wait=lambda state: max(waits[state.attempt_number - 1], _fault_of(state).retry_after or 0),
            before_sleep=self._announce_wait,
        )
        return await retrying(self._interpreted, attempt)

    async def _interpreted(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Raises our errors in place of the client's, which may quote the key."""
        try:
            return await attempt()
        except openai.APIError as error:
            fault = interpret(error, self._credentials)
        except ValueError:
            fault = TransientError("its reply was not in the OpenAI format")
        raise fault

    def _announce_wait(self, state: RetryCallState) -> None:
        seconds, fault = state.upcoming_sleep, _fault_of(state)
        if seconds > LONGEST_WAIT:
            raise LampwrightError(f"The server asks us to wait {seconds:,.0f} s. It said: {fault}")
        if seconds:
            self._notify(f"The server failed ({fault}). Trying again in {seconds:.3g} s.")


def _fault_of(state: RetryCallState) -> TransientError:
    return cast(TransientError, state.outcome and state.outcome.exception())


async def _whole_reply(stream: openai.AsyncStream[object]) -> object:
    """Reads the reply of a server that does not stream."""
    try:
        await stream.response.aread()
    except Exception as error:  # The HTTP library's own errors: the client wraps them only for event streams.
        raise TransientError("the reply broke off") from error
    reply = stream.response.json()
    if isinstance(reply, dict) and reply.get("error"):
        raise openai.APIError(str(reply["error"]), stream.response.request, body=reply["error"])
    return reply


def _checked_url(url: str) -> str:
    """No message repeats a bad URL, since it may hold a secret."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or " " in url:
        raise InputError("--base-url must be an address such as http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError("--base-url cannot hold a password or a query. Put the key in LAMPWRIGHT_API_KEY.")
    return url.rstrip("/")
