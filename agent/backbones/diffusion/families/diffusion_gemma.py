"""DiffusionGemma, whose network comes from transformers. It has a sampler of its own, in `gemma.py`."""

from lampwright.agent.backbones.diffusion.families.family import Family

DIFFUSION_GEMMA = Family(
    name="DiffusionGemma",
    required={},
    shape=None,
    defaults={"attention": "blocks", "steps_per_block": 48},
    is_quantisable=False,
)
