"""How many tokens each step of a block commits. Planned on the host, so that the loop never waits."""

import torch
from torch import Tensor

_DREAM_LAST_TIME = 1e-3


def commit_counts(rule: str, masks: Tensor, steps: int) -> Tensor:
    """[rows] masks in a block -> [steps, rows] commits. Each row is counted on its own."""
    if rule == "llada":
        return masks // steps + (torch.arange(steps)[:, None] < masks % steps)
    fractions, rounding = (
        (_dream_fractions(steps), torch.floor) if rule == "dream" else (_mdlm_fractions(steps), torch.round)
    )
    counts = []
    for fraction in fractions:
        counts.append(rounding(masks * fraction).long())
        masks = masks - counts[-1]
    return torch.stack(counts)


def origin_steps(masked: Tensor, steps: int, seed: int) -> Tensor:
    """Dream's `origin` order: the step at which each slot of one row wins its coin toss. -1 if filled."""
    generator = torch.Generator().manual_seed(seed)
    when = torch.full(masked.shape, -1)
    waiting = masked.nonzero()[:, 0]
    for step, fraction in enumerate(_dream_fractions(steps)):
        wins = torch.rand(len(waiting), generator=generator) < fraction
        when[waiting[wins]] = step
        waiting = waiting[~wins]
    return when


def _dream_fractions(steps: int) -> Tensor:
    times = torch.linspace(1, _DREAM_LAST_TIME, steps + 1)
    return torch.cat([1 - times[1:-1] / times[:-2], torch.ones(1)])


def _mdlm_fractions(steps: int) -> Tensor:
    # This is 1 / (steps left), but the authors' float32 rounding decides exact halves, so it is kept.
    noise = 1 - (1 - (torch.arange(steps, -1, -1, dtype=torch.float64) / steps).float())
    return 1 - noise[1:] / noise[:-1]
