"""Denoising a reply that is held to a closed set: left to right, with one pass wherever the options part."""

from collections.abc import Callable, Sequence

import torch

from lampwright.agent.backbones.choices import HeldReply
from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.sampler import Block, Canvas, Row
from lampwright.agent.backbones.diffusion.schedule import Schedule


def slots_of(model: Checkpoint, reply: HeldReply) -> list[int]:
    """The reply's part of the canvas: its tokens so far, then masks, or end tokens once it has ended."""
    rest = model.eos if reply.ended else model.mask
    return reply.tokens + [rest] * (reply.most_tokens - len(reply.tokens))


@torch.inference_mode()
def denoise_held(
    model: Checkpoint,
    rows: Sequence[Row],
    replies: Sequence[HeldReply],
    schedule: Schedule,
    watch: Callable[[Canvas], None] | None = None,
) -> Canvas:
    """Finish the `replies`. Each is one block, whatever the schedule says of blocks and steps."""
    canvas = Canvas(model, rows)
    block = Block(canvas, schedule, slice(0, canvas.length), torch.arange(len(rows)))
    while waiting := [row for row, reply in enumerate(replies) if not reply.ended]:
        slots = [len(replies[row].tokens) for row in waiting]
        latents = block.hidden()[waiting, slots]  # [waiting, width]
        logits = model.network.head(latents).float()
        for row, slot, latent, scores in zip(waiting, slots, latents, logits, strict=True):
            canvas.confidence[row, slot] = replies[row].choose(
                scores, latent, schedule.least_temperature, schedule.top_p, schedule.top_k
            )
        canvas.replies[:] = torch.tensor([slots_of(model, reply) for reply in replies])
        canvas.passes[waiting] += 1
        if watch:
            watch(canvas)
    return canvas
