"""Diffusion models in their published layouts. `families` lists them."""
