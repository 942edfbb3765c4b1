"""LLaDA-8B and LLaDA-1.5, which share one config."""

from lampwright.agent.backbones.diffusion.families.family import FAST, Family, Shape

_OFF = ("alibi", "include_bias", "include_qkv_bias", "attention_layer_norm", "input_emb_norm", "scale_logits")

LLADA = Family(
    name="LLaDA",
    required={"block_type": "llama", "activation_type": "silu", "layer_norm_type": "rms", "rope": True}
    | {"block_group_size": 1, **dict.fromkeys(_OFF, False)},
    shape=lambda config: Shape(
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
    ),
    context=lambda config: config["max_sequence_length"],
    names={
        "embedding": "model.transformer.wte",
        "norm": "model.transformer.ln_f",
        "head": "model.transformer.ff_out",
        "attention_norm": "model.transformer.blocks.{}.attn_norm",
        **{part: f"model.transformer.blocks.{{}}.{part}_proj" for part in ("q", "k", "v", "up")},
        "attention_out": "model.transformer.blocks.{}.attn_out",
        "mlp_norm": "model.transformer.blocks.{}.ff_norm",
        "gate": "model.transformer.blocks.{}.ff_proj",
        "down": "model.transformer.blocks.{}.ff_out",
    },
    end_of_turn="<|eot_id|>",
    defaults={"counts": "llada"},
    fast=FAST,
    variants={"LLaDA-1.5": {"block": 16, "end_last": True}, "LLaDA-8B": {"block": 8, "end_last": False}},
)
