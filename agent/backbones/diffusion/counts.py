"""How many tokens each step of a block commits. Planned on the host, so that the loop never waits."""

import torch
from torch import Tensor

_DREAM_LAST_TIME = 1e-3


def commit_counts(rule: str, masks: Tensor, steps: int) -> Tensor:
    """[rows] masks in a block -> [steps, rows] commits. Each row is counted on its own."""
    if rule == "llada":
        return masks // steps + (torch.arange(steps)[:, None] < masks % steps)
    rounding = torch.floor if rule == "dream" else torch.round
    counts = []
    for fraction in _dream_fractions(steps) if rule == "dream" else _mdlm_fractions(steps):
        counts.append(rounding(masks * fraction).long())
        masks = masks - counts[-1]
    return torch.stack(counts)


def origin_commits(masked: Tensor, steps: int, seeds: list[int]) -> Tensor:
    """Dream's `origin` order: masks [rows, slots] -> which win their coin toss [steps, rows, slots]."""
    commits = torch.zeros(steps, *masked.shape, dtype=torch.bool)
    for row, seed in enumerate(seeds):
        generator, waiting = torch.Generator().manual_seed(seed), masked[row].nonzero()[:, 0]
        for step, fraction in enumerate(_dream_fractions(steps)):
            wins = torch.rand(len(waiting), generator=generator) < fraction
            commits[step, row, waiting[wins]] = True
            waiting = waiting[~wins]
    return commits


def _dream_fractions(steps: int) -> Tensor:
    times = torch.linspace(1, _DREAM_LAST_TIME, steps + 1)
    return torch.cat([1 - times[1:-1] / times[:-2], torch.ones(1)])


def _mdlm_fractions(steps: int) -> Tensor:
    # This is 1 / (steps left), but the authors' float32 rounding decides exact halves, so it is kept.
    noise = 1 - (1 - (torch.arange(steps, -1, -1, dtype=torch.float64) / steps).float())
    return 1 - noise[1:] / noise[:-1]
