"""The diffusion families, by their configs' `model_type`. Reading this table does not import torch."""

from lampwright.agent.backbones.diffusion.families.dream import DREAM
from lampwright.agent.backbones.diffusion.families.llada import LLADA
from lampwright.agent.backbones.diffusion.families.qwen3_mdlm import QWEN3_MDLM

FAMILIES = {"llada": LLADA, "Dream": DREAM, "a2d-qwen3": QWEN3_MDLM}
