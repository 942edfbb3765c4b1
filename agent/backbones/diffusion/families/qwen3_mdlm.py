"""Qwen3, converted to a masked diffusion model and decoded on MDLM's schedule."""

from lampwright.agent.backbones.diffusion.families.family import QWEN_REQUIRED, Family, qwen_shape

QWEN3_MDLM = Family(
    name="Qwen3-MDLM",
    required=QWEN_REQUIRED | {"attention_bias": False},
    shape=lambda config: qwen_shape(config, qk_norm=True),
    defaults={"counts": "mdlm"},
)
