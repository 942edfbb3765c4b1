"""The diffusion families, by their configs' `model_type`. Reading this table does not import torch."""

from lampwright.agent.backbones.diffusion.families.diffusion_gemma import DIFFUSION_GEMMA
from lampwright.agent.backbones.diffusion.families.dream import DREAM
from lampwright.agent.backbones.diffusion.families.llada import LLADA
from lampwright.agent.backbones.diffusion.families.llada2 import LLADA2
from lampwright.agent.backbones.diffusion.families.qwen3 import QWEN3
from lampwright.agent.backbones.diffusion.families.sdar import SDAR

FAMILIES = {
    "llada": LLADA,
    "Dream": DREAM,
    "a2d-qwen3": QWEN3,
    "sdar": SDAR,
    "llada2_moe": LLADA2,
    "diffusion_gemma": DIFFUSION_GEMMA,
}
