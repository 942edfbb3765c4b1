"""Denoising: fill the masked slots of a batch of canvases, block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.counts import commit_counts, origin_steps
from lampwright.agent.backbones.diffusion.network import KeysAndValues
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.backbones.sampling import draw, temper, truncate

# Looking at the canvas makes the host wait for the device, so within a block it is done seldom.
_STEPS_BETWEEN_LOOKS = 16


@dataclass(frozen=True)
class Row:
    prompt: Sequence[int]
    reply: Sequence[int]
    """Mask tokens where the sampler is to decide. Anything else is clamped."""
    temperature: float = 0.0
    seed: int = 0
    one_block: bool = False


def left_pad(rows: Sequence[Sequence[int]], pad: int, device: torch.device) -> tuple[Tensor, Tensor | None]:
    """Tokens [rows, longest], and which are real. The pad id is a real token too, so ids can't tell."""
    longest = max(map(len, rows))
    tokens = torch.tensor([[pad] * (longest - len(row)) + list(row) for row in rows], device=device)
    gaps = [longest - len(row) for row in rows]
    if not any(gaps):
        return tokens, None
    return tokens, torch.arange(longest, device=device) >= torch.tensor(gaps, device=device)[:, None]


class Canvas:
    """Left-padded prompts, each followed by a reply of the same length, and what filling them recorded."""

    def __init__(self, model: Checkpoint, rows: Sequence[Row]) -> None:
        self.model, self.rows = model, rows
        self.tokens, self.real = left_pad([[*r.prompt, *r.reply] for r in rows], model.eos, model.device)
        self.length = len(rows[0].reply)
        self.start = self.tokens.shape[1] - self.length
        self.replies = self.tokens[:, self.start :]
        self.confidence = torch.ones(self.replies.shape, device=model.device)
        self.latents = torch.zeros(*self.replies.shape, model.network.shape.width, device=model.device)
        self.passes = torch.zeros(len(rows), dtype=torch.long)
        self.ends = torch.tensor(model.ends, device=model.device)

    def open_slots(self, stop_early: bool) -> Tensor:
        """[rows, length] on the host: the masked slots of the replies that have not ended."""
        masked = self.replies == self.model.mask
        if stop_early:
            ended = (torch.isin(self.replies, self.ends) & (masked.cumsum(-1) == 0)).any(-1, keepdim=True)
            masked = masked & ~ended
        return masked.cpu()


@torch.inference_mode()
def denoise(
    model: Checkpoint,
    rows: Sequence[Row],
    schedule: Schedule,
    watch: Callable[[Canvas], None] | None = None,
) -> Canvas:
    canvas = Canvas(model, rows)
    size = schedule.block_length(canvas.length)
    steps = math.ceil(schedule.steps / math.ceil(canvas.length / size)) if schedule.steps else size
    one_block = torch.tensor([row.one_block for row in rows])
    for first in range(0, canvas.length, size):
        slots = slice(first, min(first + size, canvas.length))
        masked = canvas.open_slots(schedule.stop_early)[:, slots]
        # Rows that have ended, have paused or are clamped throughout this block sit it out.
        active = (masked.any(-1) & ~(one_block & (canvas.passes > 0))).nonzero()[:, 0]
        if len(active) == 0:
            continue
        for step in _Block(canvas, schedule, slots, active).fill(masked[active], steps):
            if watch:
                watch(canvas)
            looks = schedule.stop_early and (step + 1) % _STEPS_BETWEEN_LOOKS == 0
            if looks and not canvas.open_slots(stop_early=True)[active, slots].any():
                break
    return canvas


class _Block:
    """One block of the rows that have work in it."""

    def __init__(self, canvas: Canvas, schedule: Schedule, slots: slice, active: Tensor) -> None:
        self.canvas, self.model, self.schedule, self.slots = canvas, canvas.model, schedule, slots
        self.active, self.index = active, active.to(canvas.model.device)
        self.rows = [canvas.rows[row] for row in active.tolist()]
        temperatures = [max(row.temperature, schedule.least_temperature) for row in self.rows]
        self.samples = any(temperatures)
        self.temperatures = torch.tensor(temperatures, device=self.model.device)[:, None]
        self.cache: list[KeysAndValues] | None = None

    def fill(self, masked: Tensor, steps: int) -> Iterator[int]:
        """Commit tokens until the block is full, yielding after each step."""
        device, threshold = self.model.device, self.schedule.threshold
        left = masked.sum(-1)
        steps = int(left.max()) if threshold else steps
        counts, noise = self._plan(masked, steps)
        device_counts, noise = counts.to(device), noise.to(device)
        for step in range(steps):
            if not (left.any() if threshold else counts[step].any()):
                continue
            is_masked = self.canvas.replies[self.index, self.slots] == self.model.mask
            # Masked slots come first, so that the head runs only where a decision is pending.
            slots = is_masked.byte().argsort(dim=-1, descending=True, stable=True)[:, : int(left.max())]
            pending = is_masked.gather(1, slots)
            latents = self._hidden().take_along_dim(slots[..., None], 1)
            tokens, confidence, scores = self._choose(latents, *noise[:, step].take_along_dim(slots[None], 2))
            ranks = scores.masked_fill(~pending, -torch.inf).argsort(dim=-1, descending=True).argsort(-1)
            if threshold:
                commit = pending & ((ranks == 0) | (scores >= threshold))
            else:
                commit = ranks < device_counts[step, :, None]
            self._commit(slots, commit, tokens, confidence, latents)
            self.canvas.passes[self.active] += (left if threshold else counts[step]) > 0
            # Only the device knows what a threshold let through: the one wait of a step.
            left = left - (commit.sum(-1).cpu() if threshold else counts[step])
            yield step

    def _plan(self, masked: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """Commits [steps, rows], and uniform noise [2, steps, rows, slots] for the tokens and their order."""
        generators = [np.random.default_rng((row.seed, self.slots.start)) for row in self.rows]
        draws = np.stack([rng.random((steps, 2, masked.shape[1]), np.float32) for rng in generators])
        noise = torch.from_numpy(draws).permute(2, 1, 0, 3)
        if self.schedule.score != "origin":
            return commit_counts(self.schedule.counts, masked.sum(-1), steps), noise
        seeds = [row.seed + self.slots.start for row in self.rows]
        when = torch.stack([origin_steps(row, steps, seed) for row, seed in zip(masked, seeds, strict=True)])
        noise[1] = due = when == torch.arange(steps)[:, None, None]
        return due.sum(-1), noise

    def _hidden(self) -> Tensor:
        """[rows, slots, width]: the states that predict the block's slots."""
        canvas, network, guidance = self.canvas, self.model.network, self.schedule.guidance
        tokens = canvas.tokens[self.index]
        real = None if canvas.real is None else canvas.real[self.index]
        if guidance:
            unprompted = tokens.clone()
            unprompted[:, : canvas.start] = self.model.mask
            tokens, real = torch.cat([tokens, unprompted]), None if real is None else real.repeat(2, 1)
        first, last = (canvas.start + edge - self.model.shift for edge in (self.slots.start, self.slots.stop))
        begin, end = 0, tokens.shape[1]
        if self.cache is not None:
            begin, end = first, last + self.model.shift if self.schedule.cache == "dual" else end
        elif self.schedule.cache != "none":
            self.cache = network.new_cache(*tokens.shape)
        wanted = slice(first - begin, last - begin)
        hidden: Tensor = network(tokens[:, begin:end], real, cache=self.cache, start=begin, wanted=wanted)
        if guidance:  # The head is linear, so guiding the states guides the logits.
            prompted, unprompted = hidden.chunk(2)
            hidden = unprompted + (1 + guidance) * (prompted - unprompted)
        return hidden

    def _choose(self, latents: Tensor, token_noise: Tensor, order_noise: Tensor) -> tuple[Tensor, ...]:
        """For each pending slot: a token, its probability, and the score that orders the commits."""
        schedule = self.schedule
        logits = self.model.network.head(latents).float()
        if schedule.forbid_eos:
            logits[..., self.model.eos] = -torch.inf
        allowed = logits.clone()
        allowed[..., self.model.mask] = -torch.inf  # Committing a mask would leave its slot open for ever.
        tokens = allowed.argmax(-1)
        if self.samples:
            drawn = draw(self._sharpen(allowed), token_noise)
            tokens = torch.where(self.temperatures > 0, drawn, tokens)
        probabilities = logits.softmax(-1)
        confidence = probabilities.gather(-1, tokens[..., None])[..., 0]
        if schedule.counts == "dream" and not schedule.threshold:
            probabilities = self._sharpen(logits).softmax(-1)
        if schedule.end_last:
            probabilities = logits.index_fill(-1, self.canvas.ends, -torch.inf).softmax(-1)
        return tokens, confidence, self._score(probabilities, tokens, order_noise)

    def _sharpen(self, logits: Tensor) -> Tensor:
        return truncate(temper(logits, self.temperatures), self.schedule.top_p, self.schedule.top_k)

    def _score(self, probabilities: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
        schedule = self.schedule
        match "probability" if schedule.threshold else schedule.score:
            case "probability":
                scores = probabilities.gather(-1, tokens[..., None])[..., 0]
            case "margin":
                scores = -probabilities.topk(2).values.diff()[..., 0]
            case "entropy":
                scores = (probabilities * (probabilities + 1e-10).log()).sum(-1)
            case _:
                return noise
        if schedule.order_temperature and not schedule.threshold:
            return scores / schedule.order_temperature - (-noise.clamp_min(1e-20).log()).log()  # Gumbel top-k
        return scores

    def _commit(
        self, slots: Tensor, commit: Tensor, tokens: Tensor, confidence: Tensor, latents: Tensor
    ) -> None:
        canvas, where = self.canvas, (self.index[:, None], self.slots.start + slots)
        canvas.replies[where] = torch.where(commit, tokens, canvas.replies[where])
        canvas.confidence[where] = torch.where(commit, confidence, canvas.confidence[where])
        canvas.latents[where] = torch.where(commit[..., None], latents, canvas.latents[where])
