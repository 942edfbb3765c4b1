"""Masked diffusion models in their published layouts: LLaDA, Dream and Qwen3-MDLM."""
