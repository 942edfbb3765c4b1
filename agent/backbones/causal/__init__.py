"""Causal models from transformers, under a continuously batched engine."""
