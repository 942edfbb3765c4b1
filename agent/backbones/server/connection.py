"""Requests to the server: a bounded number at a time, retried while the fault may pass."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai

from lampwright.agent.backbones.server.completion import Completion
from lampwright.agent.backbones.server.dialect import Dialect
from lampwright.agent.backbones.server.faults import RefusedError, TooLongError, TransientError, interpret
from lampwright.tasks.errors import InputError, LampwrightError

T = TypeVar("T")

RETRY_WAITS = (0, 1, 2, 4, 8, 16, 30)
"""Each retry waits this many seconds. The first is for a kept connection that the server had just closed."""
LONGEST_WAIT = 300

Listener = Callable[[Completion], bool]
"""Sees the reply after each chunk, and returns True once it has enough."""


class Connection:
    def __init__(
        self, base_url: str, concurrency: int, retry_waits: Sequence[float], notify: Callable[[str], None]
    ) -> None:
        self.base_url = _checked_url(base_url)
        self._key = _key_from_environment()
        # The client's own retries would not cover a stream that breaks, nor tell a quota from a rate limit.
        self._client = openai.AsyncOpenAI(base_url=self.base_url, api_key=self._key, max_retries=0)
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
        while True:
            sent = self._dialect.translate(streamed)
            try:
                return await self._retried(partial(self._receive, path, sent, listener), self._retry_waits)
            except RefusedError as refusal:
                if isinstance(refusal, TooLongError) or not self._dialect.adapt(sent, str(refusal)):
                    raise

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
                if completion.text or completion.finish_reason:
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

    async def _retried(self, attempt: Callable[[], Awaitable[T]], waits: Sequence[float]) -> T:
        remaining = list(waits)
        async with self._slots:  # Held while waiting too, which eases the load on a server that is busy.
            while True:
                try:
                    return await attempt()
                except openai.APIError as error:
                    fault = interpret(error, self._key)
                except TransientError as error:
                    fault = error
                except ValueError:
                    fault = TransientError("its reply was not in the OpenAI format")
                if not isinstance(fault, TransientError):
                    raise fault
                await self._wait(fault, remaining)

    async def _wait(self, fault: TransientError, remaining: list[float]) -> None:
        if not remaining:
            raise LampwrightError(f"The server at {self.base_url} is not answering: {fault}")
        seconds = max(remaining.pop(0), fault.retry_after or 0)
        if seconds > LONGEST_WAIT:
            raise LampwrightError(f"The server asks us to wait {seconds:,.0f} s. It said: {fault}")
        if seconds:
            self._notify(f"The server failed ({fault}). Trying again in {seconds:.3g} s.")
        await asyncio.sleep(seconds)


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
        raise InputError("--base-url cannot hold a password or a query. Put the key in OPENAI_API_KEY.")
    return url.rstrip("/")


def _key_from_environment() -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("OPENAI_API_KEY holds characters that a key cannot have.")
    return key or "none"  # The client insists on one, and local servers ignore it.
