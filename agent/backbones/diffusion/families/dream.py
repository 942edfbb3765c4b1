"""Dream: Qwen2's network, with each token predicted from the position before it."""

from lampwright.agent.backbones.diffusion.families.family import FAST, QWEN_REQUIRED, Family, qwen_shape

DREAM = Family(
    name="Dream",
    required=QWEN_REQUIRED | {"use_mrope": False},
    shape=lambda config: qwen_shape(config, qkv_bias=True),
    # The config inherits Qwen's 131,072 positions; the authors give 2,048 as usable.
    context=lambda config: min(config["max_position_embeddings"], 2048),
    defaults={"counts": "dream", "score": "entropy", "least_temperature": 0.1, "top_p": 0.9, "top_k": 50},
    fast=FAST,
    scoring="sharpened",
    shift=1,
)
