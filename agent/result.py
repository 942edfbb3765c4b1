"""The record of one problem."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["checked", "confident", "remembered", "skill", "settled", "budget", "error"]
"""Why the search ended."""


class Result(BaseModel):
    """docs/formats.md describes each field."""

    model_config = ConfigDict(frozen=True)

    format: int = 1
    id: str
    position: int
    question: str
    task: str
    reply: str
    answer: str | None
    target: str | None
    correct: bool | None
    first_correct: bool | None
    status: Status
    error: str | None
    reward: float | None
    evidence: str
    reason: str
    chosen: int | None
    model_calls: int
    forward_passes: int
    prompt_tokens: int
    completion_tokens: int
    seconds: float
    recalled: list[int]
    learned: list[int]
    memory_size: int
    used_key: bool
    met_before: bool
    trace: list[dict[str, Any]]
    run: dict[str, Any]
