"""LAMP's inner step: a token policy over editable latents, and where in a reply to put it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from lampwright.agent.backbones.base import Generation, LatentBackbone
from lampwright.agent.settings import LampSettings

Trial = tuple[int, int, float]
"""A latent's row, a token that was tried there, and its advantage."""


def log_policy(backbone: LatentBackbone, latents: Tensor) -> Tensor:
    """[positions, vocabulary]. Control tokens are left out: an edit is always text."""
    logits = backbone.logits(latents)
    control = torch.tensor(backbone.control_tokens, device=logits.device)
    return logits.index_fill(-1, control, -1e4).log_softmax(-1)


class LatentPolicy:
    """q(z) = softmax(head(z)) at a few positions. Gradients pass through the head alone."""

    def __init__(self, backbone: LatentBackbone, latents: Tensor, settings: LampSettings) -> None:
        self._backbone, self._settings = backbone, settings
        self._origin = latents.clone()
        self._z = latents.clone().requires_grad_()
        optimiser = torch.optim.SGD if settings.variant == "paper" else torch.optim.Adam
        self._optimiser = optimiser([self._z], settings.rate)
        self._log_q = log_policy(backbone, self._z)
        self.initial = self.probabilities

    @property
    def probabilities(self) -> Tensor:
        return self._log_q.detach().exp()

    def step(self, trials: Sequence[Trial]) -> None:
        """One step of REINFORCE, held near the original latents by a KL and an L2 term."""
        settings = self._settings
        rows, tokens, advantages = map(list, zip(*trials, strict=True))
        loss = -(self._log_q.new_tensor(advantages) * self._log_q[rows, tokens]).sum()
        loss += settings.kl * kl_div(self._log_q, self.initial, reduction="batchmean")
        loss += settings.l2 * (self._z - self._origin).square().mean()
        (self._z.grad,) = torch.autograd.grad(loss, self._z)
        before = self._z.detach().clone()
        self._optimiser.step()
        if settings.clip:
            self._z.data = before + (self._z.data - before).renorm(2, 0, settings.clip)
        self._log_q = log_policy(self._backbone, self._z)

    def passes_gate(self, tokens: Tensor) -> Tensor:
        """Whether each token is now likely enough, and likelier than it was."""
        now, before = (q.gather(-1, tokens[:, None])[:, 0] for q in (self.probabilities, self.initial))
        return (now >= self._settings.gate) & (now - before >= self._settings.gain)


def span_positions(backbone: LatentBackbone, generation: Generation, text: str | None) -> range:
    """The tokens that spell the last occurrence of `text`. All of them, if it is None or not there."""
    pieces = [backbone.spell([token]) for token in generation.tokens]
    start = "".join(pieces).rfind(text) if text else -1
    if not text or start < 0:
        return range(len(pieces))
    ends = torch.tensor([len(piece) for piece in pieces]).cumsum(0)
    return range(int((ends <= start).sum()), int((ends < start + len(text)).sum()) + 1)
