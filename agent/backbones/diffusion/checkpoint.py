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
    tokenizer = _load_tokenizer(folder)
    mask = config.get("mask_token_id", tokenizer.mask_token_id)
    if mask is None:
        raise InputError(f"Neither the config nor the tokenizer in {folder} names a mask token.")
    _load_weights(network, family, folder, precision)
    added = tokenizer.get_added_vocab()
    eos = added.get("<|endoftext|>", config["eos_token_id"])
    ends = tuple({eos, config["eos_token_id"], added.get(family.end_of_turn, eos)})
    return Checkpoint(network, family, Chat(tokenizer), family.context(config), mask, eos, ends)


def published(network: Network, family: Family, within: str = "") -> dict[str, Tensor]:
    """The network's parameters under their published names: views, where we fuse several into one."""
    tensors: dict[str, Tensor] = {}
    for path, parameter in network.get_submodule(within).named_parameters(within, remove_duplicate=False):
        *scope, module, leaf = path.split(".")
        parts = {module: parameter.data}
        if module == "qkv":
            parts = dict(zip("qkv", parameter.data.split(network.shape.qkv_widths), strict=True))
        elif module == "gate_up":
            parts = dict(zip(("gate", "up"), parameter.data.chunk(2), strict=True))
        tensors |= {f"{family.names[part].format(*scope[1:])}.{leaf}": view for part, view in parts.items()}
    return tensors


def _load_tokenizer(folder: Path) -> PreTrainedTokenizerBase:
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
