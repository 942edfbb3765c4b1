"""The models that solvers run on: masked diffusion, local causal, and served."""
