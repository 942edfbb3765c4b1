"""Denoising: fill the masked slots of a batch of canvases, block by block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.counts import commit_counts, origin_commits
from lampwright.agent.backbones.diffusion.families import FAMILIES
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


def left_pad(model: Checkpoint, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor | None]:
    """Tokens [rows, longest], and their attention mask under the family's pattern."""
    longest = max(map(len, rows))
    tokens = torch.tensor([[model.eos] * (longest - len(row)) + list(row) for row in rows])
    real = torch.arange(longest) >= torch.tensor([[longest - len(row)] for row in rows])
    visible = model.family.attention(real)
    return tokens.to(model.device), None if visible.all() else visible.to(model.device)


class Canvas:
    """Left-padded prompts, each followed by a reply of the same length, and what filling them recorded."""

    def __init__(self, model: Checkpoint, rows: Sequence[Row]) -> None:
        self.model, self.rows = model, rows
        self.tokens, self.visible = left_pad(model, [[*row.prompt, *row.reply] for row in rows])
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


class Block:
    """One block of the canvas, in the rows that have work in it."""

    def __init__(self, canvas: Canvas, schedule: Schedule, slots: slice, active: Tensor) -> None:
        self.canvas, self.model, self.schedule, self.slots = canvas, canvas.model, schedule, slots
        self.active, self.index = active, active.to(canvas.model.device)
        self.rows = [canvas.rows[row] for row in active.tolist()]
        temperatures = [max(row.temperature, schedule.least_temperature) for row in self.rows]
        self.samples = any(temperatures)
        self.temperatures = torch.tensor(temperatures, device=self.model.device)[:, None]
        self.cache: list[KeysAndValues] | None = None

    def sharpen(self, logits: Tensor) -> Tensor:
        return truncate(temper(logits, self.temperatures), self.schedule.top_p, self.schedule.top_k)

    def hidden(self) -> Tensor:
        """[rows, slots, width]: the states that predict the block's slots."""
        canvas, network, guidance = self.canvas, self.model.network, self.schedule.guidance
        tokens, shift = canvas.tokens[self.index], self.model.family.shift
        visible = None if canvas.visible is None else canvas.visible[self.index]
        if guidance:
            unprompted = tokens.clone()
            unprompted[:, : canvas.start] = self.model.mask
            tokens = torch.cat([tokens, unprompted])
            visible = None if visible is None else torch.cat([visible, visible])
        first, last = (canvas.start + edge - shift for edge in (self.slots.start, self.slots.stop))
        begin, end = 0, tokens.shape[1]
        if self.cache is not None:
            begin, end = first, last + shift if self.schedule.cache == "dual" else end
        elif self.schedule.cache != "none":
            self.cache = network.new_cache(*tokens.shape)
        wanted = slice(first - begin, last - begin)
        hidden: Tensor = network(tokens[:, begin:end], visible, cache=self.cache, start=begin, wanted=wanted)
        if guidance:  # The head is linear, so guiding the states guides the logits.
            prompted, unprompted = hidden.chunk(2)
            hidden = unprompted + (1 + guidance) * (prompted - unprompted)
        return hidden


@torch.inference_mode()
def denoise(
    model: Checkpoint, rows: Sequence[Row], schedule: Schedule, watch: Callable[[Canvas], None] | None = None
) -> Canvas:
    canvas = Canvas(model, rows)
    size = schedule.block_length(canvas.length)
    fill = fill_by_threshold if schedule.threshold else fill_by_counts
    one_block = torch.tensor([row.one_block for row in rows])
    for first in range(0, canvas.length, size):
        slots = slice(first, min(first + size, canvas.length))
        masked = canvas.open_slots(schedule.stop_early)[:, slots]
        # Rows that have ended, have paused or are clamped throughout this block sit it out.
        active = (masked.any(-1) & ~(one_block & (canvas.passes > 0))).nonzero()[:, 0]
        if len(active) == 0:
            continue
        for step in fill(Block(canvas, schedule, slots, active), masked[active]):
            if watch:
                watch(canvas)
            looks = schedule.stop_early and (step + 1) % _STEPS_BETWEEN_LOOKS == 0
            if looks and not canvas.open_slots(stop_early=True)[active, slots].any():
                break
    return canvas


def fill_by_counts(block: Block, masked: Tensor) -> Iterator[int]:
    """The publishers' sampler: each step commits a planned number of the best slots, and is yielded."""
    schedule = block.schedule
    family = next(family for family in FAMILIES.values() if family.defaults["counts"] == schedule.counts)
    noise = uniform_noise(block, schedule.block_steps(block.canvas.length))
    if schedule.score == "origin":
        seeds = [row.seed + block.slots.start for row in block.rows]
        noise[:, 1] = due = origin_commits(masked, len(noise), seeds)
        counts = due.sum(-1)
    else:
        counts = commit_counts(schedule.counts, masked.sum(-1), len(noise))
    left, device_counts, noise = masked.sum(-1), counts.to(block.model.device), noise.to(block.model.device)
    for step in counts.any(-1).nonzero()[:, 0].tolist():
        guess = predict(block, int(left.max()), noise[step, 0])
        logits = guess.logits if schedule.end_last else family.scored_logits(guess.logits, block.sharpen)
        order_noise = noise[step, 1].gather(1, guess.slots)
        scores = score(schedule, probabilities(block, logits), guess.tokens, order_noise)
        commit(block, guess, rank(scores, guess.pending) < device_counts[step, :, None])
        block.canvas.passes[block.active] += counts[step] > 0
        left = left - counts[step]
        yield step


def fill_by_threshold(block: Block, masked: Tensor) -> Iterator[int]:
    """Fast-dLLM's sampler: each step commits the best slot and all that are sure enough, and is yielded."""
    left, threshold = masked.sum(-1), block.schedule.threshold or 1.0
    for step, noise in enumerate(uniform_noise(block, int(left.max())).to(block.model.device)):
        guess = predict(block, int(left.max()), noise[0])
        scores = pick(probabilities(block, guess.logits), guess.tokens)
        chosen = guess.pending & ((rank(scores, guess.pending) == 0) | (scores >= threshold))
        commit(block, guess, chosen)
        block.canvas.passes[block.active] += left > 0
        left = left - chosen.sum(-1).cpu()  # Only the device knows what got through: the one wait of a step.
        yield step
        if not left.any():
            return


@dataclass(frozen=True)
class Guess:
    """What one pass proposes. A row with fewer masks than the others is padded with slots that are full."""

    slots: Tensor  # [rows, masks], counted from the block's start
    pending: Tensor  # [rows, masks], false for that padding
    latents: Tensor  # [rows, masks, width]
    logits: Tensor  # [rows, masks, vocabulary]
    tokens: Tensor  # [rows, masks]


def predict(block: Block, masks: int, noise: Tensor) -> Guess:
    """Run the network, then the head at masked slots only. `noise` [rows, block] draws the tokens."""
    model = block.model
    masked = block.canvas.replies[block.index, block.slots] == model.mask
    slots = masked.byte().argsort(dim=-1, descending=True, stable=True)[:, :masks]
    latents = block.hidden().take_along_dim(slots[..., None], 1)
    logits = model.network.head(latents).float()
    if block.schedule.forbid_eos:
        logits[..., model.eos] = -torch.inf
    allowed = logits.clone()
    allowed[..., model.mask] = -torch.inf  # Committing a mask would leave its slot open for ever.
    tokens = allowed.argmax(-1)
    if block.samples:
        tokens = draw(block.sharpen(allowed), noise.gather(1, slots)).where(block.temperatures > 0, tokens)
    return Guess(slots, masked.gather(1, slots), latents, logits, tokens)


def commit(block: Block, guess: Guess, chosen: Tensor) -> None:
    """Write the `chosen` [rows, masks] tokens on the canvas, with their probabilities and latents."""
    canvas, where = block.canvas, (block.index[:, None], block.slots.start + guess.slots)
    canvas.replies[where] = guess.tokens.where(chosen, canvas.replies[where])
    confidence = pick(guess.logits.softmax(-1), guess.tokens)
    canvas.confidence[where] = confidence.where(chosen, canvas.confidence[where])
    canvas.latents[where] = guess.latents.where(chosen[..., None], canvas.latents[where])


def uniform_noise(block: Block, steps: int) -> Tensor:
    """[steps, 2, rows, block], for the tokens and for their order. Each row has a generator of its own."""
    generators = [np.random.default_rng((row.seed, block.slots.start)) for row in block.rows]
    size = (steps, 2, block.slots.stop - block.slots.start)
    return torch.from_numpy(np.stack([rng.random(size, np.float32) for rng in generators], axis=2))


def probabilities(block: Block, logits: Tensor) -> Tensor:
    """The distribution that slots are scored by. An end token that is to go last has no share in it."""
    if block.schedule.end_last:
        logits = logits.index_fill(-1, block.canvas.ends, -torch.inf)
    return logits.softmax(-1)


def score(schedule: Schedule, probabilities: Tensor, tokens: Tensor, noise: Tensor) -> Tensor:
    """[rows, masks, vocabulary] -> [rows, masks]. The slots with the highest scores are committed first."""
    match schedule.score:
        case "probability":
            scores = pick(probabilities, tokens)
        case "margin":
            scores = -probabilities.topk(2).values.diff()[..., 0]
        case "entropy":
            scores = (probabilities * (probabilities + 1e-10).log()).sum(-1)
        case "random" | "origin":
            return noise
    if schedule.order_temperature:
        return scores / schedule.order_temperature - (-noise.clamp_min(1e-20).log()).log()  # Gumbel top-k
    return scores


def rank(scores: Tensor, pending: Tensor) -> Tensor:
    """[rows, masks]: 0 for each row's best pending slot, 1 for the next, and so on."""
    return scores.masked_fill(~pending, -torch.inf).argsort(dim=-1, descending=True).argsort(-1)


def pick(values: Tensor, tokens: Tensor) -> Tensor:
    """[..., vocabulary] -> [...], each at its token."""
    return values.gather(-1, tokens[..., None])[..., 0]
