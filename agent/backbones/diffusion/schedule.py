"""The settings of the diffusion sampler."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.backbones.diffusion.families import FAMILIES
from lampwright.tasks.errors import InputError

_USUAL_BLOCK = 32
# Whoever sets one of these is choosing a sampler, and starts from the exact one.
_OWN_SAMPLER = {"cache", "threshold", "counts", "steps", "steps_per_block", "score", "order_temperature"}


class Schedule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    counts: Literal["llada", "dream", "mdlm", "sdar"] = "llada"
    """Whose rule says how many tokens each step commits, and from which logits they are scored."""
    attention: Literal["full", "blocks"] = "full"
    """Whether a position sees the whole canvas, or only its own block and those before it."""
    block: int | None = Field(None, ge=1)
    """Blocks are filled left to right. None is one block, or blocks of 32 under a cache."""
    steps: int | None = Field(None, ge=1)
    """The steps for the whole reply. None is one for each token."""
    steps_per_block: int | None = Field(None, ge=1)
    """The same for one block. It overrides `steps`."""
    score: Literal["probability", "margin", "entropy", "random", "origin"] = "probability"
    """What decides the positions that a step commits."""
    threshold: float | None = Field(None, gt=0, le=1)
    """Commit every token at least this probable, and always the best one. Replaces counts and score."""
    least_commits: int = Field(1, ge=1)
    """How many of the best are always committed under a threshold."""
    editing_threshold: float | None = Field(None, ge=0, le=1)
    """Replace a written token of the current block by another that is more probable than this."""
    editing_steps: int = Field(16, ge=1)
    """The most steps that a full block is edited for."""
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
    # The rest are for DiffusionGemma's sampler.
    entropy_bound: float = Field(0.1, ge=0)
    first_temperature: float = Field(0.8, gt=0)
    last_temperature: float = Field(0.4, gt=0)
    stable_steps: int = Field(1, ge=0)
    settled_entropy: float = Field(0.005, ge=0)

    @property
    def has_cache(self) -> bool:
        return self.cache != "none" or self.attention == "blocks"

    def block_length(self, length: int) -> int:
        if self.attention == "blocks":  # The model was trained on it, so a short reply does not shorten it.
            return self.block or _USUAL_BLOCK
        return min(length, self.block or (length if self.cache == "none" else _USUAL_BLOCK))

    def block_steps(self, length: int) -> int:
        size = self.block_length(length)
        return self.steps_per_block or (
            math.ceil(self.steps / math.ceil(length / size)) if self.steps else size
        )


def resolve_schedule(card: ModelCard, overrides: Mapping[str, Any]) -> Schedule:
    """The family's defaults, overridden by the checkpoint's own, and those by the user's."""
    family, chosen = FAMILIES[card.config["model_type"]], {**card.sampler, **overrides}
    defaults = {**family.defaults, **family.variants.get(family.variant(card.name), {})}
    if not card.is_small and _OWN_SAMPLER.isdisjoint(chosen):
        defaults |= family.fast
    if family.blocks_begin_with_prompt and (trained := card.config.get("block_size")):
        defaults["block"] = trained
    schedule = Schedule(**defaults).model_copy(update=chosen)
    if schedule.attention != defaults.get("attention", "full") and family.told_apart_by != "attention":
        raise InputError(f"{family.name} was not trained with diffusion.attention={schedule.attention}.")
    return schedule
