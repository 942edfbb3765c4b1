"""The settings of the diffusion sampler."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lampwright.agent.backbones.card import ModelCard
from lampwright.agent.backbones.diffusion.families import FAMILIES
from lampwright.tasks.errors import InputError

_USUAL_BLOCK = 32
# Whoever sets one of these is choosing a sampler, and starts from the exact one.
_OWN_SAMPLER = {"cache", "threshold", "counts", "steps", "steps_per_block", "score", "order_temperature"}


class Schedule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    counts: Literal["llada", "dream", "mdlm", "sdar"] = "llada"
    """Whose rule says how many tokens a step commits: `llada`, `dream`, `mdlm` or `sdar`."""
    attention: Literal["full", "blocks"] = "full"
    """A position sees the `full` canvas, or only its own and earlier `blocks`."""
    block: int | None = Field(None, ge=1)
    """The length of a block. Blocks are filled from left to right."""
    steps: int | None = Field(None, ge=1)
    steps_per_block: int | None = Field(None, ge=1)
    """The steps for a reply, or for a block. Unset, there is one for each token."""
    score: Literal["probability", "margin", "entropy", "random", "origin"] = "probability"
    """What a step commits first: `probability`, `margin`, `entropy`, `random` or `origin`."""
    threshold: float | None = Field(None, gt=0, le=1)
    least_commits: int = Field(1, ge=1)
    """Instead, commit every token this probable, and at least so many."""
    editing_threshold: float | None = Field(None, ge=0, le=1)
    editing_steps: int = Field(16, ge=1)
    """Replace written tokens by ones this probable, for so many steps at most."""
    cache: Literal["none", "prefix", "dual"] = "none"
    """Within a block, keep `none` (exact), the `prefix`, or both sides (`dual`)."""
    guidance: float = Field(0.0, ge=0)
    """Classifier-free guidance."""
    forbid_eos: bool = False
    end_last: bool = False
    """Never write the end token, or commit it last, against short answers."""
    least_temperature: float = Field(0.0, ge=0)
    """The lowest temperature of tokens."""
    order_temperature: float = Field(0.0, ge=0)
    """Above 0, positions are drawn by their scores."""
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = Field(None, ge=1)
    """Limits on sampled tokens."""
    stop_early: bool = True
    """Stop once a reply has ended."""
    entropy_bound: float = Field(0.1, ge=0)
    first_temperature: float = Field(0.8, gt=0)
    last_temperature: float = Field(0.4, gt=0)
    stable_steps: int = Field(1, ge=0)
    settled_entropy: float = Field(0.005, ge=0)
    """The settings of DiffusionGemma's sampler."""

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
