"""Loading a published diffusion checkpoint, without its remote code."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import nn
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast, Qwen2Tokenizer

from lampwright.agent.backbones.chat import Chat
from lampwright.agent.backbones.diffusion.families import FAMILIES, Family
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

    @property
    def shift(self) -> int:
        return self.family.shift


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


def _load_tokenizer(folder: Path) -> PreTrainedTokenizerBase:
    # Dream ships no tokenizer.json and names a class of its own, which is Qwen's in all but name.
    kind: Any = PreTrainedTokenizerFast if (folder / "tokenizer.json").exists() else Qwen2Tokenizer
    if kind is Qwen2Tokenizer and not (folder / "vocab.json").exists():
        raise InputError(f"{folder} has no tokenizer: neither tokenizer.json nor vocab.json is there.")
    tokenizer: PreTrainedTokenizerBase = kind.from_pretrained(folder)
    return tokenizer


def _load_weights(network: Network, family: Family, folder: Path, precision: Precision) -> None:
    """Fill and convert one part at a time, straight from the mapped shards: there is never a second copy."""
    parts: dict[str, nn.Module] = {"embedding": network.embedding, "norm": network.norm}
    parts |= {f"layers.{index}": layer for index, layer in enumerate(network.layers)}
    with _open_shards(folder) as shards:
        head = family.names["head"] + ".weight"
        if head in shards or not network.shape.tied_head:
            parts["head"] = network.head
        for path, part in parts.items():
            part.to_empty(device=precision.device)
            for name, tensor in family.published(network, within=path).items():
                if name not in shards:
                    raise InputError(f"The checkpoint in {folder} has no tensor {name}.")
                stored = shards[name].get_tensor(name)
                if stored.shape != tensor.shape:
                    raise InputError(
                        f"{name} in {folder} has shape {list(stored.shape)}, "
                        f"but the config implies {list(tensor.shape)}."
                    )
                tensor.copy_(stored)
            precision.convert(part)  # Only layers have linear children: the head stays whole for LAMP.
    if network.shape.tied_head:
        if "head" in parts and not torch.equal(network.head.weight, network.embedding.weight):
            raise InputError(f"The config in {folder} ties the head to the embedding, but they differ.")
        network.head.weight = network.embedding.weight


@contextmanager
def _open_shards(folder: Path) -> Iterator[dict[str, Any]]:
    """The open file that holds each tensor."""
    with ExitStack() as stack:
        shards: dict[str, Any] = {}
        for file in weight_files(folder):
            try:
                shard = stack.enter_context(safe_open(file, "pt"))
            except (OSError, SafetensorError) as error:
                raise InputError(f"Cannot read the weights in {file}: {error}") from error
            shards |= dict.fromkeys(shard.keys(), shard)
        yield shards
