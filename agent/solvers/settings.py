"""The settings of the search, and of each solver."""

from typing import Literal

from pydantic import Field

from lampwright.agent.names import LampVariant
from lampwright.tasks.settings import Section


class LampSettings(Section):
    variant: LampVariant = "corrected"
    """Or `paper`, or `appendix-d`."""
    fraction: float | None = Field(None, gt=0, le=1)
    """The share of positions edited in a round. Unset, it is one position, or 0.1 for the paper."""
    rate: float = Field(0.3, ge=0)
    """Adam's learning rate."""
    kl: float = Field(0.1, ge=0)
    l2: float = Field(0.05, ge=0)
    """Weights of the pull to the original latent."""
    gate: float = Field(0.6, ge=0, le=1)
    gain: float = Field(0.05, ge=0, le=1)
    """The probability that a new token must reach, and must gain."""
    steps: int = Field(4, ge=1)
    """The most gradient steps in a round."""
    clip: float | None = Field(None, gt=0)
    """The longest step of a latent."""
    ranking: Literal["confidence", "margin"] = "confidence"
    """What picks a position: `confidence` or `margin`."""
    span: Literal["reply", "answer"] = "reply"
    """With `answer`, only the final answer is edited."""
    window: int = Field(0, ge=0)
    """Neighbours edited on each side."""
    keep: Literal["nothing", "prefix", "confident"] = "nothing"
    keep_above: float = Field(0.9, ge=0, le=1)
    """What else is frozen: the `prefix`, or tokens that are this `confident`."""
    temperature: float | None = Field(None, ge=0)
    """For the decode after an edit. Unless given, 0 under a checker, and else that of samples."""


class ParticleSettings(Section):
    weighting: Literal["odds", "softmax", "score"] = "odds"
    """Or `softmax`, or `score`."""
    combine: Literal["product", "minimum", "last"] = "product"
    """How step scores join. Or `minimum`, or `last`."""
    resample_below: float = Field(0.75, ge=0, le=1)
    """The effective sample size, as a share of the budget."""
    branching: int = Field(2, ge=1)
    """Steps sampled from each prefix in `beam`."""


class NablaSettings(Section):
    steps: int = Field(20, ge=1)
    rate: float = Field(0.01, ge=0)
    """Adam's steps at each token, and its learning rate."""
    reward_weight: float = Field(1.0, ge=0)
    likelihood_weight: float = Field(0.001, ge=0)
    """The weights of the two objectives."""
    cache_gradients: bool = True
    """Reuse a gradient until a top token changes."""
    reuse_rollouts: bool = True
    """Keep the rest of a rollout after an unchanged token."""
    select: bool = True
    skip_above: float = Field(0.97, ge=0, le=1)
    least_gradient: float = Field(1e-3, ge=0)
    """Skip positions this confident, and gradients this small."""


class SearchOptions(Section):
    budget: int = Field(3, ge=1)
    """The most full generations for a problem."""
    dispute_budget: int | None = Field(None, ge=1)
    """The same, once two routes disagree with no checker. It is 6, unless this or `budget` is given."""
    width: int = Field(1, ge=1)
    """Candidates in one round of `lamp` or `best-of-n`."""
    prompt: Literal["auto", "steps", "program", "answer"] = "auto"
    """Or always ask for `steps`, a `program` or the bare `answer`."""
    weighted: bool = False
    """In `best-of-n`, equal answers add their rewards."""
    target_accuracy: float = Field(0.95, gt=0, le=1)
    """The confidence that an answer must reach to stand without review."""
    accept: float | None = Field(None, ge=0, le=1)
    """The confidence that ends a search. Unless given, it is `target_accuracy`."""
    seed: int = 0
    code_turns: int = Field(3, ge=0)
    """How often a reply may run a program. With 0, no skill runs either."""
    lamp: LampSettings = LampSettings()
    particles: ParticleSettings = ParticleSettings()
    nabla: NablaSettings = NablaSettings()


class SearchSettings(SearchOptions):
    """None of these names a file, a checker or a model, so a host can take them from a client."""

    solver: str
    temperature: float = Field(gt=0)
    max_tokens: int = Field(ge=1)
    run_code: bool
    invite_code: bool
    two_routes: bool

    @property
    def enough(self) -> float:
        """The confidence that ends a search."""
        return self.target_accuracy if self.accept is None else self.accept

    @property
    def is_paper_lamp(self) -> bool:
        return self.solver == "lamp" and self.lamp.variant != "corrected"
