"""How each family's published config and tensor names map onto our network."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from lampwright.agent.backbones.diffusion.network import Network, Shape
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.tasks.errors import InputError

Config = Mapping[str, Any]


@dataclass(frozen=True)
class Family:
    name: str
    required: Config
    """Config keys whose other values select another architecture."""
    shape: Callable[[Config], Shape]
    context: Callable[[Config], int]
    names: Mapping[str, str]
    """Our name for a tensor -> the published one. `{}` stands for the layer."""
    end_of_turn: str
    schedule: Schedule
    """The sampler settings that the authors report best for GSM8K."""
    shift: int = 0
    """Position i is predicted by the hidden state at i - shift."""

    def read_shape(self, config: Config) -> Shape:
        for key, value in self.required.items():
            if (found := config.get(key, value)) != value and (found or value):
                raise InputError(
                    f"This config selects an architecture other than {self.name}'s: "
                    f"{key} is {found!r}, and only {value!r} is supported."
                )
        try:
            return self.shape(config)
        except KeyError as missing:
            raise InputError(f"This {self.name} config has no {missing}.") from None

    def schedule_for(self, model: str) -> Schedule:
        if "llada-8b" in model.lower():  # Its config is LLaDA-1.5's, but its best settings are not.
            return self.schedule.model_copy(update={"block": 8, "end_last": False})
        return self.schedule

    def published(self, network: Network, within: str = "") -> dict[str, Tensor]:
        """The network's parameters under their published names: views, where we fuse several into one."""
        tensors: dict[str, Tensor] = {}
        for path, parameter in network.get_submodule(within).named_parameters(within, remove_duplicate=False):
            *scope, module, leaf = path.split(".")
            parts = {module: parameter.data}
            if module == "qkv":
                parts = dict(zip("qkv", parameter.data.split(network.shape.qkv_widths), strict=True))
            elif module == "gate_up":
                parts = dict(zip(("gate", "up"), parameter.data.chunk(2), strict=True))
            for part, tensor in parts.items():
                tensors[f"{self.names[part].format(*scope[1:])}.{leaf}"] = tensor
        return tensors


def _llada_shape(config: Config) -> Shape:
    return Shape(
        vocabulary=config.get("embedding_size") or config["vocab_size"],
        width=config["d_model"],
        layers=config["n_layers"],
        heads=config["n_heads"],
        kv_heads=config.get("n_kv_heads") or config["n_heads"],
        head_size=config["d_model"] // config["n_heads"],
        mlp_width=config.get("mlp_hidden_size") or config["mlp_ratio"] * config["d_model"],
        rope_theta=config["rope_theta"],
        norm_eps=config["rms_norm_eps"],
        tied_head=config["weight_tying"],
        rope_in_float32=config.get("rope_full_precision", True),
    )


def _qwen_shape(config: Config, *, qkv_bias: bool, qk_norm: bool) -> Shape:
    return Shape(
        vocabulary=config["vocab_size"],
        width=config["hidden_size"],
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        kv_heads=config["num_key_value_heads"],
        head_size=config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"],
        mlp_width=config["intermediate_size"],
        rope_theta=config["rope_theta"],
        norm_eps=config["rms_norm_eps"],
        qkv_bias=qkv_bias,
        qk_norm=qk_norm,
        tied_head=config["tie_word_embeddings"],
    )


_LLADA_NAMES = {
    "embedding": "model.transformer.wte",
    "norm": "model.transformer.ln_f",
    "head": "model.transformer.ff_out",
    "attention_norm": "model.transformer.blocks.{}.attn_norm",
    "q": "model.transformer.blocks.{}.q_proj",
    "k": "model.transformer.blocks.{}.k_proj",
    "v": "model.transformer.blocks.{}.v_proj",
    "attention_out": "model.transformer.blocks.{}.attn_out",
    "mlp_norm": "model.transformer.blocks.{}.ff_norm",
    "gate": "model.transformer.blocks.{}.ff_proj",
    "up": "model.transformer.blocks.{}.up_proj",
    "down": "model.transformer.blocks.{}.ff_out",
}

_QWEN_NAMES = {
    "embedding": "model.embed_tokens",
    "norm": "model.norm",
    "head": "lm_head",
    "attention_norm": "model.layers.{}.input_layernorm",
    "q": "model.layers.{}.self_attn.q_proj",
    "k": "model.layers.{}.self_attn.k_proj",
    "v": "model.layers.{}.self_attn.v_proj",
    "q_norm": "model.layers.{}.self_attn.q_norm",
    "k_norm": "model.layers.{}.self_attn.k_norm",
    "attention_out": "model.layers.{}.self_attn.o_proj",
    "mlp_norm": "model.layers.{}.post_attention_layernorm",
    "gate": "model.layers.{}.mlp.gate_proj",
    "up": "model.layers.{}.mlp.up_proj",
    "down": "model.layers.{}.mlp.down_proj",
}

_QWEN_REQUIRED = {"hidden_act": "silu", "rope_scaling": None, "use_sliding_window": False}

LLADA = Family(
    name="LLaDA",
    required={
        "block_type": "llama",
        "activation_type": "silu",
        "layer_norm_type": "rms",
        "rope": True,
        "block_group_size": 1,
        "alibi": False,
        "include_bias": False,
        "include_qkv_bias": False,
        "attention_layer_norm": False,
        "input_emb_norm": False,
        "scale_logits": False,
    },
    shape=_llada_shape,
    context=lambda config: config["max_sequence_length"],
    names=_LLADA_NAMES,
    end_of_turn="<|eot_id|>",
    schedule=Schedule(counts="llada", block=16, end_last=True),
)

DREAM = Family(
    name="Dream",
    required=_QWEN_REQUIRED | {"use_mrope": False},
    shape=lambda config: _qwen_shape(config, qkv_bias=True, qk_norm=False),
    # The config inherits Qwen's 131,072 positions; the authors give 2,048 as usable.
    context=lambda config: min(config["max_position_embeddings"], 2048),
    names=_QWEN_NAMES,
    end_of_turn="<|im_end|>",
    schedule=Schedule(counts="dream", score="entropy", least_temperature=0.1, top_p=0.9, top_k=50),
    shift=1,
)

QWEN3_MDLM = Family(
    name="Qwen3-MDLM",
    required=_QWEN_REQUIRED | {"attention_bias": False},
    shape=lambda config: _qwen_shape(config, qkv_bias=False, qk_norm=True),
    context=lambda config: config["max_position_embeddings"],
    names=_QWEN_NAMES,
    end_of_turn="<|im_end|>",
    schedule=Schedule(counts="mdlm"),
)

FAMILIES = {"llada": LLADA, "Dream": DREAM, "a2d-qwen3": QWEN3_MDLM}
"""By the config's `model_type`."""
