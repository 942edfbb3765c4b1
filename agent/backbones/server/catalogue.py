"""What a server says about its models."""

import difflib

from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from lampwright.agent.backbones.server.connection import Connection
from lampwright.agent.backbones.server.faults import DeniedError, NotFoundError, RefusedError
from lampwright.tasks.errors import InputError

_NAMES_SHOWN = 8


class ServedModel(BaseModel):
    id: str
    aliases: list[str] | None = None
    owned_by: str | None = None
    """vLLM and llama.cpp name themselves here."""
    context: int | None = Field(
        None,
        validation_alias=AliasChoices(
            "max_model_len", AliasPath("meta", "n_ctx"), "context_length", "context_window"
        ),
    )

    def answers_to(self, name: str) -> bool:
        # Ollama lists a model with its default tag, and Gemini inside a folder.
        return self.id in (name, f"{name}:latest", f"models/{name}") or name in (self.aliases or ())


async def look_up(connection: Connection, model: str) -> ServedModel:
    """Raises InputError for a wrong name or address. A server that lists nothing is taken on trust."""
    listed = await _models_at(connection, connection.base_url)
    if not listed:
        with_version = f"{connection.base_url}/v1"
        if not connection.base_url.endswith("/v1") and await _models_at(connection, with_version):
            raise InputError(f"The server's API is at {with_version}. Give that as --base-url.")
        return ServedModel(id=model)
    for each in listed:
        if each.answers_to(model):
            return each
    nearest = difflib.get_close_matches(model, [each.id for each in listed], _NAMES_SHOWN, cutoff=0)
    raise InputError(f"The server has no model named {model}. It has: {', '.join(nearest)}.")


async def _models_at(connection: Connection, url: str) -> list[ServedModel]:
    try:
        listing = await connection.get(f"{url}/models")
        models = listing.get("data") if isinstance(listing, dict) else listing
        return TypeAdapter(list[ServedModel]).validate_python(models)
    except (DeniedError, NotFoundError, RefusedError, ValidationError):
        return []
