"""Qwen3 as a diffusion model. MDLM sees its whole canvas and BD3LM has blocks, under one config."""

from lampwright.agent.backbones.diffusion.families.family import QWEN_REQUIRED, Family, qwen_shape

QWEN3 = Family(
    name="Qwen3 diffusion",
    required=QWEN_REQUIRED | {"attention_bias": False},
    shape=lambda config: qwen_shape(config, qk_norm=True),
    defaults={"counts": "mdlm"},
    variants={"MDLM": {}, "BD3LM": {"attention": "blocks", "block": 32}},
    told_apart_by="attention",
)
