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
    fraction: float | None = Field(None, gt=0, le=1)
    rate: float = Field(0.3, ge=0)
    kl: float = Field(0.1, ge=0)
    l2: float = Field(0.05, ge=0)
    gate: float = Field(0.6, ge=0, le=1)
    gain: float = Field(0.05, ge=0, le=1)
    steps: int = Field(4, ge=1)
    clip: float | None = Field(None, gt=0)
    ranking: Literal["confidence", "margin"] = "confidence"
    span: Literal["reply", "answer"] = "reply"
    window: int = Field(0, ge=0)
    keep: Literal["nothing", "prefix", "confident"] = "nothing"
    keep_above: float = Field(0.9, ge=0, le=1)
    temperature: float = Field(0.0, ge=0)


class ParticleSettings(Section):
    weighting: Literal["odds", "softmax", "score"] = "odds"
    combine: Literal["product", "minimum", "last"] = "product"
    resample_below: float = Field(0.75, ge=0, le=1)
    branching: int = Field(2, ge=1)


class NablaSettings(Section):
    steps: int = Field(20, ge=1)
    rate: float = Field(0.01, ge=0)
    reward_weight: float = Field(1.0, ge=0)
    likelihood_weight: float = Field(0.001, ge=0)
    cache_gradients: bool = True
    reuse_rollouts: bool = True
    select: bool = True
    skip_above: float = Field(0.97, ge=0, le=1)
    least_gradient: float = Field(1e-3, ge=0)


class ModelSettings(Section):
    """How a model is loaded. Agents that agree on these and on the model can share its weights."""

    device: str = "auto"
    precision: PrecisionName = "auto"
    compile: bool = False
    speculate: bool = True
    thinking: bool = False
    concurrency: int = Field(16, ge=1)
    context: int | None = Field(None, ge=1)
    diffusion: dict[str, Any] = Field(default_factory=dict)
    api_key: SecretStr | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)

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
    width: int = Field(1, ge=1)
    prompt: Literal["auto", "steps", "program", "answer"] = "auto"
    weighted: bool = False
    accept: float = Field(0.7, ge=0, le=1)
    seed: int = 0
    code_turns: int = Field(3, ge=0)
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
    calibration: dict[str, float] = Field(default_factory=dict)
    """The self-reward's weights. It is uncalibrated if there are none."""
    refit: bool = True
    lazy_verifiers: bool = True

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
    memory_mode: str = "adaptive"
    freeze_memory: bool = False
    learn_from_key: bool = False
    repair: bool = True
    trust_memory: bool = True
    curate: bool = True
    replay: bool = True
    recall_tokens: int = Field(600, ge=0)
    recall_floor: float = Field(0.3, ge=-1, le=1)
    example_floor: float = Field(0.6, ge=-1, le=1)
    embedder: str = DEFAULT_EMBEDDER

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


class SpendingSettings(Section):
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)
    """Both are for a million tokens."""
    token_limit: int | None = Field(None, ge=1)
    money_limit: float | None = Field(None, gt=0)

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
    """What a user gives. docs/reference.md describes each one, and None leaves the choice to us."""

    model: str | None = None
    base_url: str | None = None
    host: str | None = None
    ray: str | None = None
    workers: int | None = Field(None, ge=1)
    curator_model: str | None = None
    curator_base_url: str | None = None
    solver: str | None = None
    temperature: float | None = Field(None, gt=0)
    max_tokens: int | None = Field(None, ge=1)
    run_code: bool | None = None
    invite_code: bool | None = None
    two_routes: bool | None = None
    batch_size: int | None = Field(None, ge=1)
    tracing: bool = False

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
