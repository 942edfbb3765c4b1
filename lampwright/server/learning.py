"""The routes through which clients teach the memory and look into it."""

from typing import Any

from pydantic import AliasChoices, ConfigDict, Field, JsonValue, StrictBool

from lampwright.memory.records import Kind
from lampwright.server.host import Host
from lampwright.server.memories import memory_name
from lampwright.server.requests import AddressedRequest


class FeedbackRequest(AddressedRequest):
    """It is learned for the user and in the cheatsheet of the request that it is about."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(validation_alias=AliasChoices("id", "uid"))
    right: StrictBool | None = None
    answer: JsonValue = None
    comment: str | None = None


class SearchRequest(AddressedRequest):
    model_config = ConfigDict(extra="forbid")

    query: str = Field(min_length=1, max_length=100_000, validation_alias=AliasChoices("query", "q"))
    limit: int = Field(10, ge=1, le=100)
    kind: Kind | None = None


async def give_feedback(host: Host, request: FeedbackRequest, named: str | None) -> dict[str, Any]:
    uid, name = request.id.removeprefix("chatcmpl-"), memory_name(named, request.memory)
    done = await host.feedback(name, uid, request.right, request.answer, request.comment)
    return {"object": "feedback", "id": request.id, **vars(done)}


async def search_memory(host: Host, request: SearchRequest, named: str | None) -> dict[str, Any]:
    kinds = [request.kind] if request.kind else None
    memory, user = memory_name(named, request.memory), request.user_digest
    matches = await host.search(memory, request.query, request.limit, kinds, user, request.cheatsheet)
    return {"object": "list", "data": [{**vars(match.item), "score": match.score} for match in matches]}
