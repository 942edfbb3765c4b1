"""What an OpenAI client sends, and which of it is ignored."""

import hashlib
import json
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveInt

from lampwright.agent.settings import Settings
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Item, Turn
from lampwright.tasks.text import well_formed

_INSTRUCTING = ("system", "developer")
_MOST_NAMED = 40


class _TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: str
    content: str | list[_TextPart] | None = None
    tool_calls: list[JsonValue] | None = None
    function_call: JsonValue = None

    @property
    def text(self) -> str:
        parts = (
            [part.text for part in self.content] if isinstance(self.content, list) else [self.content or ""]
        )
        return well_formed("\n".join(parts))

    @property
    def turn(self) -> Turn:
        """A tool's call and its result are shown as text, since what follows may depend on them."""
        if self.role not in ("user", "assistant"):
            return Turn("user", f"A tool returned: {self.text}")
        calls = [
            call.get("function", call) if isinstance(call, dict) else call for call in self.tool_calls or ()
        ]
        called = [f"I call a tool: {json.dumps(call)}" for call in (*calls, self.function_call) if call]
        return Turn(
            "user" if self.role == "user" else "assistant", "\n".join(filter(None, [self.text, *called]))
        )


class _StreamOptions(BaseModel):
    include_usage: bool = False


class _Schema(BaseModel):
    shape: dict[str, Any] | None = Field(None, alias="schema")


class _Format(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema = _Schema(schema=None)


class AddressedRequest(BaseModel):
    """A request that says whose it is, and which memory and cheatsheet it is for."""

    memory: str | None = None
    cheatsheet: str | None = None
    user: str | None = None
    safety_identifier: str | None = None

    @property
    def user_digest(self) -> str:
        """The name may be an email address, so it is not stored. Empty stands for the host's operator."""
        name = self.user or self.safety_identifier
        return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32] if name else ""


class ChatRequest(AddressedRequest):
    """Other fields are ignored: clients send sampling options unasked, and here the solver decides those."""

    model_config = ConfigDict(extra="allow")

    model: str
    messages: Annotated[list[_Message], Field(min_length=1)]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    n: Literal[1] | None = None
    response_format: _Format | None = None
    tool_choice: Literal["none", "auto"] | None = None

    @property
    def wants_json(self) -> bool:
        return self.response_format is not None and self.response_format.type != "text"

    @property
    def ignored(self) -> list[str]:
        """The names are the client's own, and go into a header, so only plain characters are kept."""
        fields = [name for name, value in (self.model_extra or {}).items() if value is not None]
        names = sorted(fields)[:_MOST_NAMED]
        return [re.sub(r"[^A-Za-z0-9_.-]", "_", name[:64]) for name in names]

    def item(self, settings: Settings) -> Item:
        *earlier, last = self.messages
        if last.role != "user":
            raise InputError("The last message is the problem, so it must be the user's.")
        instructions = "\n\n".join(each.text for each in earlier if each.role in _INSTRUCTING).strip()
        turns = (each.turn for each in earlier if each.role not in _INSTRUCTING)
        history = tuple(turn for turn in turns if turn.content.strip())
        if self.response_format and self.wants_json:
            schema = self.response_format.json_schema.shape
            task = {"task": "json", "labels": (), "json_schema": json.dumps(schema) if schema else None}
            settings = settings.model_copy(update=task)
        return settings.item(0, last.text, instructions=instructions, history=history)
