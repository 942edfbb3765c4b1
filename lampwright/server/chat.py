"""OpenAI's chat completions, answered by the whole solver."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import Any, Literal

from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, Field, PositiveInt

from lampwright.agent.events import Event, Scored
from lampwright.agent.result import Result
from lampwright.server.faults import error_body, explain, refusal, status_of
from lampwright.server.host import Host
from lampwright.tasks.errors import InputError
from lampwright.tasks.text import well_formed

_HEARTBEAT_SECONDS = 10
_DETAILS = {"answer", "correct", "status", "reward", "evidence", "model_calls", "recalled", "learned"}


class _TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _Turn(BaseModel):
    role: str
    content: str | list[_TextPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class _StreamOptions(BaseModel):
    include_usage: bool = False


class _TextFormat(BaseModel):
    type: Literal["text"]


class ChatRequest(BaseModel):
    """Other fields are ignored: clients send sampling options unasked, and here the solver decides those."""

    model: str
    messages: list[_Turn] = Field(min_length=1)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    n: Literal[1] | None = None
    response_format: _TextFormat | None = None
    tool_choice: Literal["none", "auto"] | None = None

    @property
    def question(self) -> str:
        last = self.messages[-1]
        if last.role != "user":
            raise InputError("The last message is the problem, so it must be the user's.")
        return last.text

    @property
    def instructions(self) -> str:
        given = (turn.text for turn in self.messages if turn.role in ("system", "developer"))
        return well_formed("\n\n".join(given)).strip()


async def complete(host: Host, body: bytes) -> Response:
    try:
        request = ChatRequest.model_validate_json(body)
        if request.model != host.greeting.model:
            return refusal(HTTPStatus.NOT_FOUND, f"This host serves only the model {host.greeting.model}.")
        completion = _Completion(host, request)
        if request.stream:
            return StreamingResponse(completion.streamed(), media_type="text/event-stream")
        return JSONResponse(await completion.whole())
    except Exception as error:
        fault = explain(error)
        return refusal(status_of(fault), str(fault))


class _Completion:
    def __init__(self, host: Host, request: ChatRequest) -> None:
        self._host, self._request = host, request
        self._item = host.agent.settings.item(0, request.question, instructions=request.instructions)
        host.agent.refuse_unsolvable(self._item)
        longest = host.longest_reply
        self._cap = min(request.max_completion_tokens or request.max_tokens or longest, longest)
        if self._cap < longest and not host.agent.card.follows_instructions:
            raise InputError(f"{request.model} always writes {longest} tokens, so allow at least that many.")
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": request.model,
        }

    async def whole(self) -> dict[str, Any]:
        result, ending = await self._solve(None)
        message = {"role": "assistant", "content": result.reply}
        return self._head | {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": _usage(result),
            "lampwright": result.model_dump(include=_DETAILS),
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
        yield self._delta(content=result.reply)
        last = {"index": 0, "delta": {}, "finish_reason": ending}
        yield self._chunk(choices=[last], lampwright=result.model_dump(include=_DETAILS))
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
        recorded = await self._host.solve(self._item, self._cap, listen)
        if (chosen := recorded.attempt.chosen) is None:
            raise InputError(recorded.result.error)
        return recorded.result, "stop" if chosen.finished else "length"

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
