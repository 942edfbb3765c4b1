"""OpenAI's chat completions, answered by the whole solver."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Any

from fastapi.responses import JSONResponse, Response, StreamingResponse

from lampwright.agent.cheatsheets import sheet_request
from lampwright.agent.events import Event, Scored
from lampwright.agent.result import Result
from lampwright.agent.settings import Settings
from lampwright.server.faults import error_body, explain, refusal, status_of
from lampwright.server.host import Host
from lampwright.server.memories import memory_name
from lampwright.server.requests import ChatRequest
from lampwright.tasks.errors import InputError, LampwrightError
from lampwright.waves import Question

_HEARTBEAT_SECONDS = 10
IGNORED_HEADER = "X-Lampwright-Ignored"
_DETAILS = {
    "uid",
    "answer",
    "confidence",
    "needs_review",
    "origin",
    "correct",
    "status",
    "reward",
    "evidence",
    "model_calls",
    "recalled",
    "learned",
}


async def complete(host: Host, request: ChatRequest, named: str | None) -> Response:
    if request.model != host.greeting.model:
        return refusal(HTTPStatus.NOT_FOUND, f"This host serves only the model {host.greeting.model}.")
    memory = memory_name(named, request.memory)
    completion = _Completion(host, request, memory, await host.settings_for(memory, request.cheatsheet))
    headers = {IGNORED_HEADER: ", ".join(request.ignored)} if request.ignored else {}
    if request.stream:
        return StreamingResponse(completion.streamed(), headers=headers, media_type="text/event-stream")
    return JSONResponse(await completion.whole(), headers=headers)


class _Completion:
    def __init__(self, host: Host, request: ChatRequest, memory: str | None, settings: Settings) -> None:
        self._host, self._request, self._memory, self._uid = host, request, memory, uuid.uuid4().hex
        self._item = request.item(settings)
        self._sheet = sheet_request(settings, user=request.user_digest)
        host.agent.refuse_unsolvable(self._item)
        longest = host.longest_reply
        self._cap = min(request.max_completion_tokens or request.max_tokens or longest, longest)
        if self._cap < longest and not host.agent.runtime.cards.policy.follows_instructions:
            raise InputError(f"{request.model} always writes {longest} tokens, so allow at least that many.")
        self._head = {
            "id": f"chatcmpl-{self._uid}",
            "created": int(time.time()),
            "model": request.model,
        }

    async def whole(self) -> dict[str, Any]:
        result, ending = await self._solve(None)
        message = {"role": "assistant", "content": self._content(result)}
        return self._head | {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": _usage(result),
            "lampwright": self._details(result),
        }

    async def streamed(self) -> AsyncIterator[str]:
        """Any candidate may yet be replaced, so the search streams as reasoning, and the reply last."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        solving = asyncio.create_task(
            self._solve(lambda event: loop.call_soon_threadsafe(events.put_nowait, event))
        )
        solving.add_done_callback(lambda _: events.put_nowait(None))
        try:
            yield self._delta(role="assistant", content="")
            async for line in self._progress(events):
                yield line
            result, ending = solving.result()
        except Exception as error:
            fault = explain(error)
            yield _event(error_body(status_of(fault), str(fault)))
            return
        finally:
            solving.cancel()
        yield self._delta(content=self._content(result))
        last = {"index": 0, "delta": {}, "finish_reason": ending}
        yield self._chunk(choices=[last], lampwright=self._details(result))
        if self._request.stream_options and self._request.stream_options.include_usage:
            yield self._chunk(choices=[], usage=_usage(result))
        yield "data: [DONE]\n\n"

    async def _progress(self, events: asyncio.Queue[Event | None]) -> AsyncIterator[str]:
        while True:
            try:
                event = await asyncio.wait_for(events.get(), _HEARTBEAT_SECONDS)
            except TimeoutError:
                yield ": solving\n\n"
                continue
            if event is None:
                return
            if isinstance(event, Scored):
                verdict = f"{event.answer or 'no answer'} (reward {event.reward:.2f}: {event.reason})"
                yield self._delta(reasoning_content=f"Candidate {event.candidate + 1}: {verdict}\n")

    async def _solve(self, listen: Callable[[Event], Any] | None) -> tuple[Result, str]:
        solution = await self._host.solve(
            Question(self._item, max_tokens=self._cap, uid=self._uid, sheet=self._sheet), self._memory, listen
        )
        if (chosen := solution.attempt.chosen) is None:
            raise InputError(solution.result.error)
        if self._request.wants_json and chosen.answer is None and chosen.finished:
            raise LampwrightError("The model wrote no JSON of the form that was asked for.")
        return solution.result, "stop" if chosen.finished else "length"

    def _content(self, result: Result) -> str:
        """A client that asks for JSON parses the whole message, so it gets no fence and no prose."""
        return (self._request.wants_json and result.answer) or result.reply

    def _details(self, result: Result) -> dict[str, Any]:
        return result.model_dump(include=_DETAILS) | {"ignored": self._request.ignored}

    def _delta(self, **delta: str) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": None}])

    def _chunk(self, **fields: Any) -> str:
        return _event(self._head | {"object": "chat.completion.chunk"} | fields)


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _usage(result: Result) -> dict[str, int]:
    """Of the whole search, the verifiers and the curator included."""
    prompt, completion = result.prompt_tokens, result.completion_tokens
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
