"""From a model's card to a backbone that is ready to run. Heavy libraries are imported here, when needed."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lampwright.agent.backbones.allocator import reuse_freed_memory
from lampwright.agent.backbones.base import Backbone
from lampwright.agent.backbones.catalogue import ModelCard
from lampwright.agent.settings import ModelSettings
from lampwright.tasks.errors import InputError

if TYPE_CHECKING:
    from lampwright.agent.backbones.precision import Precision

Notify = Callable[[str], None]


def load_backbone(
    card: ModelCard, settings: ModelSettings, notify: Notify, *, gradients: bool = False
) -> Backbone:
    return load_model(card, settings, notify, gradients=gradients)[0]


def load_model(
    card: ModelCard, settings: ModelSettings, notify: Notify, *, gradients: bool = False
) -> tuple[Backbone, str]:
    """The backbone, and the precision that it runs in."""
    if card.base_url is not None:
        from lampwright.agent.backbones.server import ServerBackbone

        return ServerBackbone(
            card.name,
            card.base_url,
            concurrency=settings.concurrency,
            context=settings.context,
            notify=notify,
        ), settings.precision
    quieten_transformers()
    is_diffusion = card.kind == "diffusion"
    loaded = (
        _load_diffusion(card, settings, notify)
        if is_diffusion
        else _load_causal(card, settings, notify, gradients)
    )
    reuse_freed_memory()
    return loaded


def quieten_transformers() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()


def _load_diffusion(card: ModelCard, settings: ModelSettings, notify: Notify) -> tuple[Backbone, str]:
    from lampwright.agent.backbones.batching import ShrinkingBatches
    from lampwright.agent.backbones.diffusion.backbone import DiffusionBackbone
    from lampwright.agent.backbones.diffusion.checkpoint import load_checkpoint
    from lampwright.agent.backbones.diffusion.families import FAMILIES
    from lampwright.agent.backbones.diffusion.schedule import resolve_schedule

    family = FAMILIES[card.config["model_type"]]
    family.read_shape(card.config)  # Refuses another architecture before the download.
    if (variant := family.variant(card.name)) and not card.sampler:
        notify(f"Going by its name, {card.name} gets the sampler defaults of {variant}.")
    folder, precision = fetch(card, settings, notify)
    if settings.compile and precision.is_cpu_int8:
        raise InputError("Int8 layers on a CPU cannot be compiled. Leave out one of the two.")
    model = load_checkpoint(folder, replace(precision, packed=not settings.compile))
    if settings.compile:
        for layer in model.network.layers:
            layer.compile(dynamic=True)
    schedule = resolve_schedule(card, settings.diffusion)
    backbone = DiffusionBackbone(model, schedule, ShrinkingBatches(settings.concurrency, notify))
    backbone.context = settings.context or backbone.context
    return backbone, precision.name


def _load_causal(
    card: ModelCard, settings: ModelSettings, notify: Notify, gradients: bool
) -> tuple[Backbone, str]:
    from lampwright.agent.backbones.batching import ShrinkingBatches
    from lampwright.agent.backbones.causal.backbone import CausalBackbone
    from lampwright.agent.backbones.causal.model import refuse_unsupported
    from lampwright.agent.backbones.causal.prepare import load_causal

    refuse_unsupported(card.name, card.config)
    folder, precision = fetch(card, settings, notify, may_use_int8=not gradients)  # Int8 gives no gradients.
    model = load_causal(folder, precision, notify, gradients=gradients)
    batches = ShrinkingBatches(settings.concurrency, notify)
    backbone = CausalBackbone(model, batches, speculate=settings.speculate, thinking=settings.thinking)
    backbone.context = settings.context or backbone.context
    return backbone, model.precision.name


def fetch(
    card: ModelCard, settings: ModelSettings, notify: Notify, *, may_use_int8: bool = False
) -> tuple[Path, "Precision"]:
    """The weights' folder, and the precision to run them in. Only our own engine has int8 for a CPU."""
    from safetensors import SafetensorError, safe_open

    from lampwright.agent.backbones.hub import fetch_weights, weight_files
    from lampwright.agent.backbones.precision import choose_device, choose_precision

    assert card.folder is not None
    device = choose_device(settings.device)
    folder = fetch_weights(card.name, card.folder, notify) if card.revision else card.folder
    parameters = 0
    for file in weight_files(folder):
        try:
            with safe_open(file, "pt") as shard:
                parameters += sum(math.prod(shard.get_slice(name).get_shape()) for name in shard.keys())  # noqa: SIM118
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read the weights in {file}: {error}") from error
    return folder, choose_precision(settings.precision, device, parameters, checks_int8=may_use_int8)
