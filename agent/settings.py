"""Everything that decides how problems are solved."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.names import LampVariant, PrecisionName, SolverName
from lampwright.memory.recall import Mode
from lampwright.rewards.calibration import FEATURES
from lampwright.tasks.errors import InputError


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class LampSettings(_Section):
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


class ParticleSettings(_Section):
    weighting: Literal["odds", "softmax", "score"] = "odds"
    combine: Literal["product", "minimum", "last"] = "product"
    resample_below: float = Field(0.75, ge=0, le=1)
    branching: int = Field(2, ge=1)


class NablaSettings(_Section):
    steps: int = Field(20, ge=1)
    rate: float = Field(0.01, ge=0)
    reward_weight: float = Field(1.0, ge=0)
    likelihood_weight: float = Field(0.001, ge=0)
    cache_gradients: bool = True
    reuse_rollouts: bool = True
    select: bool = True
    skip_above: float = Field(0.97, ge=0, le=1)
    least_gradient: float = Field(1e-3, ge=0)


class Settings(_Section):
    """docs/reference.md describes each one. None means the model's own default."""

    model: str | None = None
    base_url: str | None = None
    host: str | None = None
    ray: str | None = None
    workers: int | None = Field(None, ge=1)
    curator_model: str | None = None
    curator_base_url: str | None = None
    device: str = "auto"
    precision: PrecisionName = "auto"
    compile: bool = False
    concurrency: int = Field(16, ge=1)
    context: int | None = Field(None, ge=1)

    solver: SolverName | None = None
    budget: int = Field(3, ge=1)
    width: int = Field(1, ge=1)
    temperature: float | None = Field(None, gt=0)
    max_tokens: int | None = Field(None, ge=1)
    prompt: Literal["steps", "answer"] = "steps"
    weighted: bool = False
    lamp: LampSettings = LampSettings()
    particles: ParticleSettings = ParticleSettings()
    nabla: NablaSettings = NablaSettings()
    diffusion: dict[str, Any] = {}
    seed: int = 0
    batch_size: int = Field(1, ge=1)

    reward: str = "auto"
    check: str | None = None
    accept: float = Field(0.7, ge=0, le=1)
    calibration: dict[str, float] | None = None

    memory: Path | None = None
    memory_mode: Mode = Mode.ADAPTIVE
    freeze_memory: bool = False
    learn_from_key: bool = False
    recall_tokens: int = Field(600, ge=0)
    recall_floor: float = Field(0.3, ge=-1, le=1)
    example_floor: float = Field(0.6, ge=-1, le=1)
    embedder: str | None = None
    code_turns: int = Field(3, ge=0)
    invite_code: bool | None = None
    allow_unconfined: bool = False

    @field_validator("reward")
    @classmethod
    def _check_reward(cls, reward: str) -> str:
        if not re.fullmatch("auto|self|rules|checker|oracle|model:.+", reward):
            raise ValueError("it must be auto, self, rules, checker, oracle or model:ID")
        return reward

    @field_validator("diffusion")
    @classmethod
    def _check_schedule(cls, overrides: dict[str, Any]) -> dict[str, Any]:
        return Schedule(**overrides).model_dump(exclude_unset=True)

    @field_validator("calibration")
    @classmethod
    def _check_weights(cls, weights: dict[str, float] | None) -> dict[str, float] | None:
        if weights is not None and set(weights) != set(FEATURES):
            raise ValueError(f"it needs exactly these weights: {', '.join(FEATURES)}")
        return weights

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                raise InputError(f"There is no setting named {name}.") from None
            reason = fault["msg"].removeprefix("Value error, ")
            raise InputError(f"The setting {name} cannot be {fault['input']!r}: {reason}.") from None

    def but(self, **changes: Any) -> Self:
        return self.of(self.model_dump() | changes)

    @property
    def reward_model(self) -> str | None:
        return self.reward.partition("model:")[2] or None

    @property
    def uses_key(self) -> bool:
        return self.reward == "oracle" or self.learn_from_key

    @property
    def learns(self) -> bool:
        return not self.freeze_memory and self.memory_mode.uses_memory
