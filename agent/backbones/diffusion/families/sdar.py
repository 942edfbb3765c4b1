"""SDAR, and TraDo, which is SDAR trained further: Qwen3's network, in blocks that see only earlier ones."""

from lampwright.agent.backbones.diffusion.families.family import QWEN_REQUIRED, Family, qwen_shape

SDAR = Family(
    name="SDAR",
    required=QWEN_REQUIRED | {"attention_bias": False},
    shape=lambda config: qwen_shape(config, qk_norm=True),
    defaults={"counts": "sdar", "attention": "blocks", "threshold": 0.9},
    variants={"SDAR": {"block": 4}} | {f"-b{block}": {"block": block} for block in (8, 16, 32, 64)},
    told_apart_by="block",
    mask="<|MASK|>",
    scoring="tempered",
    blocks_begin_with_prompt=True,
    switches_thinking=False,
)
