"""Loading a published diffusion checkpoint, without its remote code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast, Qwen2Tokenizer

from lampwright.agent.backbones.chat import Chat
from lampwright.agent.backbones.diffusion.experts import Experts
from lampwright.agent.backbones.diffusion.families import FAMILIES
from lampwright.agent.backbones.diffusion.families.family import Family
from lampwright.agent.backbones.diffusion.network import Network
from lampwright.agent.backbones.hub import weight_files
from lampwright.agent.backbones.precision import Precision
from lampwright.tasks.errors import InputError


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    family: Family
    chat: Chat
    context: int
    mask: int
    eos: int
    ends: tuple[int, ...]
    """A reply is cut at the first of these."""

    @property
    def device(self) -> torch.device:
        return self.network.embedding.weight.device


def load_checkpoint(folder: Path, precision: Precision) -> Checkpoint:
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    family = FAMILIES[config["model_type"]]
    with torch.device("meta"):
        network = Network(family.read_shape(config)).to(precision.dtype).requires_grad_(False)
    for module in network.modules():
        if isinstance(module, Experts):
            module.keep_router_in_float32()
    tokenizer = load_tokenizer(folder)
    added = tokenizer.get_added_vocab()
    mask = config.get("mask_token_id", added.get(family.mask, tokenizer.mask_token_id))
    if mask is None:
        raise InputError(f"Neither the config nor the tokenizer in {folder} names a mask token.")
    _load_weights(network, family, folder, precision)
    stated = config.get("eos_token_id", config.get("pad_token_id"))
    stated = stated if isinstance(stated, list) else [stated]
    eos = added.get("<|endoftext|>", stated[0])
    ends = tuple({eos, *stated, added.get(family.end_of_turn, eos)})
    chat = Chat(tokenizer, switches_thinking=family.switches_thinking)
    return Checkpoint(network, family, chat, family.context(config), mask, eos, ends)


def published(network: Network, family: Family, within: str = "") -> dict[str, Tensor]:
    """The network's parameters under their published names: views, where we fuse several into one."""
    tensors: dict[str, Tensor] = {}
    for path, parameter in network.get_submodule(within).named_parameters(within, remove_duplicate=False):
        *scope, module, leaf = path.split(".")
        if module == "experts":
            tensors |= _of_experts(family, scope[1], leaf, parameter.data)
            continue
        parts = {module: parameter.data}
        if module == "qkv" and "qkv" not in family.names:
            parts = dict(zip("qkv", parameter.data.split(network.shape.qkv_widths), strict=True))
        elif module == "gate_up":
            parts = dict(zip(("gate", "up"), parameter.data.chunk(2), strict=True))
        if module in ("gate_up", "down") and network.layers[int(scope[1])].experts is not None:
            parts = {f"shared_{part}": view for part, view in parts.items()}
        tensors |= {f"{family.names[part].format(*scope[1:])}.{leaf}": view for part, view in parts.items()}
    return tensors


def _of_experts(family: Family, layer: str, ours: str, stacked: Tensor) -> dict[str, Tensor]:
    if ours.startswith("router"):
        leaf = "weight" if ours == "router" else "expert_bias"
        return {f"{family.names['router'].format(layer)}.{leaf}": stacked}
    parts = ours.split("_")
    return {
        f"{family.names[f'expert_{part}'].format(layer, expert)}.weight": view
        for expert, weights in enumerate(stacked)
        for part, view in zip(parts, weights.chunk(len(parts)), strict=True)
    }


def load_tokenizer(folder: Path) -> PreTrainedTokenizerBase:
    # Dream ships no tokenizer.json and names a class of its own, which is Qwen's in all but name.
    kind: Any = PreTrainedTokenizerFast if (folder / "tokenizer.json").exists() else Qwen2Tokenizer
    if kind is Qwen2Tokenizer and not (folder / "vocab.json").exists():
        raise InputError(f"{folder} has no tokenizer: neither tokenizer.json nor vocab.json is there.")
    return cast(PreTrainedTokenizerBase, kind.from_pretrained(folder))


def _load_weights(network: Network, family: Family, folder: Path, precision: Precision) -> None:
    """Fill and convert one part at a time, straight from the mapped shards: there is never a second copy."""
    parts: dict[str, nn.Module] = {"embedding": network.embedding, "norm": network.norm}
    parts |= {f"layers.{index}": layer for index, layer in enumerate(network.layers)}
    files = [safe_open(file, "pt") for file in weight_files(folder)]
    shards = {name: file for file in files for name in file.keys()}  # noqa: SIM118
    if f"{family.names['head']}.weight" in shards or not network.shape.tied_head:
        parts["head"] = network.head
    for path, part in parts.items():
        part.to_empty(device=precision.device)
        for name, tensor in published(network, family, within=path).items():
            if name not in shards:
                raise InputError(f"The checkpoint in {folder} has no tensor {name}.")
            stored = shards[name].get_tensor(name)
            if stored.shape != tensor.shape:
                found, implied = list(stored.shape), list(tensor.shape)
                raise InputError(f"{name} in {folder} has shape {found}, but the config implies {implied}.")
            tensor.copy_(stored)
        precision.convert(part)  # Only layers have linear children: the head stays whole for LAMP.
    if network.shape.tied_head:
        if "head" in parts and not torch.equal(network.head.weight, network.embedding.weight):
            raise InputError(f"The config in {folder} ties the head to the embedding, but they differ.")
        network.head.weight = network.embedding.weight
