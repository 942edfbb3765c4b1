"""The settings of the diffusion sampler."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.backbones.diffusion.families import FAMILIES


class Schedule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    counts: Literal["llada", "dream", "mdlm"] = "llada"
    """Whose rule says how many tokens each step commits, and from which logits they are scored."""
    block: int | None = Field(None, ge=1)
    """Blocks are filled left to right. None is one block, or blocks of 32 under a cache."""
    steps: int | None = Field(None, ge=1)
    """The steps for the whole reply. None is one for each token."""
    score: Literal["probability", "margin", "entropy", "random", "origin"] = "probability"
    """What decides the positions that a step commits."""
    threshold: float | None = Field(None, gt=0, le=1)
    """Commit every token at least this probable, and always the best one. Replaces counts and score."""
    cache: Literal["none", "prefix", "dual"] = "none"
    """Keys and values to keep within a block: none (exact), those before it, or those on both sides."""
    guidance: float = Field(0.0, ge=0)
    forbid_eos: bool = False
    end_last: bool = False
    """Commit end tokens after all others of their block, which counters LLaDA's short answers."""
    least_temperature: float = Field(0.0, ge=0)
    order_temperature: float = Field(0.0, ge=0)
    """Above 0, positions are drawn from softmax(score / this) instead of taken best first."""
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=1)
    stop_early: bool = True
    """Stop once a reply has ended. The text is the same; only the padding after it stays masked."""

    def block_length(self, length: int) -> int:
        return min(length, self.block or (length if self.cache == "none" else 32))

    def block_steps(self, length: int) -> int:
        size = self.block_length(length)
        return math.ceil(self.steps / math.ceil(length / size)) if self.steps else size


def resolve_schedule(card: ModelCard, overrides: Mapping[str, Any]) -> Schedule:
    """The family's defaults, overridden by the checkpoint's own, and those by the user's."""
    family = FAMILIES[card.config["model_type"]]
    defaults = Schedule(**family.defaults, **family.variants.get(family.variant(card.name), {}))
    return defaults.model_copy(update={**card.sampler, **overrides})
