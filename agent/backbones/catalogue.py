"""Finding a model and saying what it can do, before any weights load."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lampwright.agent.backbones import countdown_tiny
from lampwright.agent.backbones.base import Conversation, Message
from lampwright.agent.backbones.diffusion.families import FAMILIES
from lampwright.tasks.errors import InputError
from lampwright.tasks.problem import Problem

COUNTDOWN_TINY = "countdown-tiny"
GPU_DEFAULT = "GSAI-ML/LLaDA-1.5"
CPU_DEFAULTS = ("Qwen/Qwen2.5-1.5B-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct")

Kind = Literal["diffusion", "causal", "server"]

_OWN_PROMPTS = {"countdown": countdown_tiny.prompt}
_WIDE = 3072
_REPLY_LENGTHS: dict[Kind, int] = {"diffusion": 256, "causal": 512, "server": 2048}


@dataclass(frozen=True)
class ModelCard:
    name: str
    kind: Kind
    folder: Path | None = None
    revision: str | None = None
    """The hub's commit. None for a folder or a server."""
    base_url: str | None = None
    config: Mapping[str, Any] = field(default_factory=dict)

    @property
    def has_latents(self) -> bool:
        return self.kind != "server"

    @property
    def is_small(self) -> bool:
        """Under about three billion parameters. Nothing is known of a served model's size."""
        return bool(self.config.get("hidden_size", self.config.get("d_model", _WIDE)) < _WIDE)

    @property
    def follows_instructions(self) -> bool:
        """False for a model that knows one task, and cannot read instructions, notes or verifier prompts."""
        return "only_task" not in self._hints

    def own_prompt(self, problem: Problem) -> Conversation:
        """The problem as a model that follows no instructions was trained on it."""
        word = _OWN_PROMPTS.get(self._hints["only_task"], lambda question, _: question)
        return (Message("user", word(problem.question, self.name)),)

    @property
    def reply_length(self) -> int:
        return int(self._hints.get("reply_length", _REPLY_LENGTHS[self.kind]))

    @property
    def sampling_temperature(self) -> float:
        return float(self._hints.get("sampling_temperature", 0.8))

    @property
    def step_length(self) -> int:
        """The diffusion block that counts as one reasoning step."""
        return int(self._hints.get("step_length", 16))

    @property
    def sampler(self) -> dict[str, Any]:
        """Diffusion settings that the checkpoint prefers to its family's."""
        return dict(self._hints.get("sampler", {}))

    @property
    def _hints(self) -> Mapping[str, Any]:
        hints: Mapping[str, Any] = self.config.get("lampwright", {})
        return hints


def find_model(
    name: str | None, base_url: str | None, device: str, notify: Callable[[str], None]
) -> ModelCard:
    if base_url is not None:
        if name is None:
            raise InputError("--base-url needs --model, the name that the server knows the model by.")
        return ModelCard(name, "server", base_url=base_url)
    if name is not None:
        return _named(name)
    card = default_model(device, notify)
    notify(f"Using {card.name}. Choose another with --model.")
    return card


def _named(name: str) -> ModelCard:
    folder = Path(countdown_tiny.__file__).parent if name == COUNTDOWN_TINY else Path(name).expanduser()
    revision = None
    if not folder.is_dir():
        from lampwright.agent.backbones.hub import fetch_config

        folder = fetch_config(name)
        revision = folder.name
    try:
        config = json.loads((folder / "config.json").read_bytes())
        kind: Kind = "diffusion" if config["model_type"] in FAMILIES else "causal"
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{name} is not a model: it needs a config.json with a model_type ({error})."
        ) from error
    return ModelCard(name, kind, folder, revision, config=config)


def default_model(device: str, notify: Callable[[str], None]) -> ModelCard:
    from lampwright.agent.backbones.precision import card_bytes, choose_device, has_bitsandbytes

    gigabytes = card_bytes(choose_device(device)) / 1e9
    if gigabytes >= 20 or (gigabytes >= 8 and has_bitsandbytes()):
        return _named(GPU_DEFAULT)
    if gigabytes >= 8:
        notify(f"This card can run {GPU_DEFAULT} in 8 or 4 bits once the `quantise` extra is installed.")
    first, second = CPU_DEFAULTS
    from lampwright.agent.backbones.hub import is_cached

    if is_cached(second) and not is_cached(first):  # The earlier choice stands, so that runs can resume.
        return _named(second)
    try:
        return _named(first)
    except InputError:
        notify(f"The hub did not give {first}.")
        return _named(second)
