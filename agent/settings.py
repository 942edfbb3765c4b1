"""The settings: what a user gives, under flat names, and the resolved parts that each component reads."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, SecretStr, ValidationInfo, field_validator, model_validator

from lampwright.agent.backbones.base import Cost
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.names import LampVariant, PrecisionName
from lampwright.agent.solvers import SOLVERS
from lampwright.memory.modes import MODES, Mode
from lampwright.memory.store import default_path
from lampwright.memory.store.embedder import DEFAULT_EMBEDDER
from lampwright.rewards.calibration import FEATURES
from lampwright.tasks.errors import InputError
from lampwright.tasks.settings import Section, TaskSettings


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


class ModelSettings(Section):
    """How a model is loaded. Agents that agree on these and on the model can share its weights."""

    device: str = "auto"
    """Or `cpu`, `cuda`, `cuda:1`."""
    precision: PrecisionName = "auto"
    """Or `float32`, `bfloat16`, `float16`, `int8`, `int4`."""
    compile: bool = False
    """Use `torch.compile` on a diffusion model."""
    speculate: bool = True
    """Check drafts while a causal model writes."""
    thinking: bool = False
    """Let the model think before it replies."""
    concurrency: int = Field(16, ge=1)
    """The most rows in a model pass, or requests in flight."""
    context: int | None = Field(None, ge=1)
    """In tokens, to use less than the model has."""
    diffusion: dict[str, Any] = Field(default_factory=dict)
    api_key: SecretStr | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """A server's key, and JSON fields to add to each request."""

    @field_validator("extra_body", mode="before")
    @classmethod
    def _read_json(cls, given: object) -> object:
        return json.loads(given) if isinstance(given, str) else given

    @field_validator("diffusion")
    @classmethod
    def _check_schedule(cls, overrides: dict[str, Any]) -> dict[str, Any]:
        return Schedule(**overrides).model_dump(exclude_unset=True)


class _SearchOptions(Section):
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
    accept: float = Field(0.7, ge=0, le=1)
    """The reward that ends a search without a checker."""
    seed: int = 0
    code_turns: int = Field(3, ge=0)
    """How often a reply may run a program. With 0, no skill runs either."""
    lamp: LampSettings = LampSettings()
    particles: ParticleSettings = ParticleSettings()
    nabla: NablaSettings = NablaSettings()


class SearchSettings(_SearchOptions):
    """None of these names a file, a checker or a model, so a host can take them from a client."""

    solver: str
    temperature: float = Field(gt=0)
    max_tokens: int = Field(ge=1)
    run_code: bool
    invite_code: bool
    two_routes: bool


class RewardSettings(Section):
    reward: str = "auto"
    """What judges a candidate."""
    calibration: dict[str, float] = Field(default_factory=dict)
    """The self-reward's weights, as `calibrate` prints them."""
    refit: bool = True
    """Refit those weights as exact verdicts arrive."""
    lazy_verifiers: bool = True
    """Ask the verifiers only where their verdict can matter."""

    @field_validator("reward")
    @classmethod
    def _check_reward(cls, reward: str) -> str:
        if not re.fullmatch("auto|self|rules|checker|oracle|model:.+", reward):
            raise ValueError("it must be auto, self, rules, checker, oracle or model:ID")
        return reward

    @field_validator("calibration")
    @classmethod
    def _check_weights(cls, weights: dict[str, float]) -> dict[str, float]:
        if weights and set(weights) != set(FEATURES):
            raise ValueError(f"it needs exactly these weights: {', '.join(FEATURES)}")
        return weights

    @property
    def reward_model(self) -> str | None:
        return self.reward.partition("model:")[2] or None


class MemorySettings(Section):
    memory: Path = Field(default_factory=default_path)
    """The database. Unless given, it is in your data folder."""
    memory_mode: str = "adaptive"
    """What is recalled and learned."""
    freeze_memory: bool = False
    """Recall, and never write."""
    learn_from_key: bool = False
    """After each answer, learn from its key."""
    repair: bool = True
    """After a miss, look for working that reaches the given answer."""
    trust_memory: bool = True
    """Let a trusted vote, an analogy, a stored key or a program in a checked form answer alone."""
    curate: bool = True
    """Ask the curator for lessons. In `adaptive`, a small model is not asked unless this is given."""
    replay: bool = True
    """Test lessons by solving again with or without them."""
    recall_tokens: int = Field(600, ge=0)
    """The most that `adaptive` adds to a prompt."""
    recall_floor: float = Field(0.3, ge=-1, le=1)
    example_floor: float = Field(0.6, ge=-1, le=1)
    """The least similarity for recalling a lesson, and an example."""
    embedder: str = DEFAULT_EMBEDDER
    """A sentence-transformers model."""

    @property
    def mode(self) -> Mode:
        mode = MODES[self.memory_mode]
        return mode if self.replay else mode.without_replay()

    @property
    def learns(self) -> bool:
        return not self.freeze_memory and self.mode.uses_memory

    @property
    def repairs(self) -> bool:
        return self.learn_from_key and self.repair and self.mode.keeps_examples

    def refuse_unless_learning(self) -> None:
        if not self.learns:
            raise InputError("Nothing can be taught while the memory is off or frozen.")


class SpendingSettings(Section):
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)
    """Prices for a million tokens."""
    token_limit: int | None = Field(None, ge=1)
    money_limit: float | None = Field(None, gt=0)
    """A run stops here, and can be continued."""

    def money(self, cost: Cost) -> float | None:
        if self.input_price is None and self.output_price is None:
            return None
        return (
            (self.input_price or 0) * cost.prompt_tokens + (self.output_price or 0) * cost.completion_tokens
        ) / 1e6

    @model_validator(mode="after")
    def _refuse_a_limit_without_prices(self) -> Self:
        if self.money_limit and self.money(Cost()) is None:
            raise InputError("money_limit needs input_price and output_price, each for a million tokens.")
        return self


@dataclass(frozen=True)
class ResolvedSettings:
    """What the graph reads, once the model is loaded and nothing is left to choose."""

    search: SearchSettings
    reward: RewardSettings
    memory: MemorySettings
    spending: SpendingSettings


class Settings(SpendingSettings, MemorySettings, RewardSettings, _SearchOptions, ModelSettings, TaskSettings):
    """What a user gives. None leaves the choice to us. The reference is made from the docstrings."""

    model: str | None = None
    """Unless given, it depends on the machine."""
    base_url: str | None = None
    """An OpenAI-compatible server."""
    host: str | None = None
    """The address of a `lampwright serve`."""
    ray: str | None = None
    workers: int | None = Field(None, ge=1)
    """A Ray cluster for `run`, and its number of model replicas."""
    curator_model: str | None = None
    curator_base_url: str | None = None
    """Another model to curate and repair with."""
    solver: str | None = None
    """Unless given, `lamp`, or `best-of-n` on a server."""
    temperature: float | None = Field(None, gt=0)
    """For samples. Unless given, 0.8, or 1.5 for `countdown-tiny`."""
    max_tokens: int | None = Field(None, ge=1)
    """Unless given, 256 for diffusion, 512 for causal and 2,048 for served models."""
    run_code: bool | None = None
    """Run the programs in replies. On in every mode but `off`."""
    invite_code: bool | None = None
    """Offer a program as one of the steps."""
    two_routes: bool | None = None
    """Check steps against a program. On in `adaptive`."""
    batch_size: int | None = Field(None, ge=1)
    """Problems in a wave. Unless given, waves grow."""
    tracing: bool = False
    """Send each step to LangSmith."""

    @field_validator("solver", "memory_mode")
    @classmethod
    def _check_name(cls, name: str, field: ValidationInfo) -> str:
        if name not in (known := SOLVERS if field.field_name == "solver" else MODES):
            raise ValueError(f"it must be one of {', '.join(known)}")
        return name

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """A precision of auto counts as not given too."""
        return super().checked({k: v for k, v in values.items() if (k, v) != ("precision", "auto")})

    def but(self, **changes: Any) -> Self:
        return self.checked(self.model_dump(exclude_unset=True) | changes)

    def with_defaults(self, defaults: dict[str, Any]) -> Self:
        """These settings, with the defaults filling in whatever is not given, inside sections too."""
        merged = dict(defaults)
        for name, value in self.model_dump(exclude_unset=True).items():
            merged[name] = defaults.get(name, {}) | value if value and isinstance(value, dict) else value
        return self.checked(merged)

    def record(self) -> dict[str, Any]:
        """As a result stores them."""
        return self.model_dump(mode="json", exclude={"api_key"}) | {
            "memory": str(self.memory.expanduser().resolve())
        }

    @property
    def uses_key(self) -> bool:
        return self.reward == "oracle" or self.learn_from_key
