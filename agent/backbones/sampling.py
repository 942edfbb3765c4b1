"""Drawing tokens with noise that the caller supplies, so that a row never depends on its batch."""

import torch
from torch import Tensor


def truncate(logits: Tensor, top_p: float | None, top_k: int | None) -> Tensor:
    if top_p is not None and top_p < 1:
        ordered, order = logits.sort(-1, descending=True)
        probabilities = ordered.softmax(-1)
        beyond = probabilities.cumsum(-1) - probabilities > top_p
        logits = logits.masked_fill(beyond.scatter(-1, order, beyond), -torch.inf)
    if top_k is not None and top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(top_k).values[..., -1:], -torch.inf)
    return logits


def temper(logits: Tensor, temperatures: Tensor) -> Tensor:
    return logits / torch.where(temperatures > 0, temperatures, 1.0)[..., None]


def draw(logits: Tensor, uniform: Tensor) -> Tensor:
    """A sample of softmax(logits) [..., vocabulary] for each `uniform` [...] in [0, 1)."""
    cumulative = logits.softmax(-1).cumsum(-1)
    point = uniform[..., None].to(cumulative.dtype).clamp_max(1 - 1e-6) * cumulative[..., -1:]
    return torch.searchsorted(cumulative, point, right=True)[..., 0].clamp_max(logits.shape[-1] - 1)
