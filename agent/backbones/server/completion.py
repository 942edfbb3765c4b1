"""A server's reply, put together from the chunks that it arrives in."""

from dataclasses import dataclass, field

from pydantic import BaseModel


class Alternative(BaseModel):
    token: str
    logprob: float | None = None


class ScoredToken(Alternative):
    top_logprobs: list[Alternative] | None = None


class _Scores(BaseModel):
    content: list[ScoredToken] | None = None


class _Delta(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    """Its text is in `delta` when streamed, in `message` when not, and in `text` for a raw completion."""

    delta: _Delta | None = None
    message: _Delta | None = None
    text: str | None = None
    logprobs: _Scores | None = None
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: Usage | None = None


@dataclass
class Completion:
    text: str = ""
    reasoning: str = ""
    scores: list[ScoredToken] = field(default_factory=list)
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)

    def add(self, data: object) -> None:
        """Takes in one chunk, or a whole reply. Raises ValueError if it is neither."""
        chunk = _Chunk.model_validate(data)
        self.usage = chunk.usage or self.usage
        if chunk.choices:
            choice = chunk.choices[0]
            delta = choice.delta or choice.message or _Delta(content=choice.text)
            self.text += delta.content or ""
            self.reasoning += delta.reasoning_content or delta.reasoning or ""
            self.scores += (choice.logprobs and choice.logprobs.content) or []
            self.finish_reason = choice.finish_reason or self.finish_reason
