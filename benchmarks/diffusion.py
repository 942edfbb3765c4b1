"""The diffusion sampler beside the publishers' schedule and Fast-dLLM's dual cache.

    python benchmarks/diffusion.py

Random weights in LLaDA's proportions, a 512-token prompt, 128 new tokens, blocks of 32, one token a step.
The baselines run on this project's own network and kernels, so the ratios are those of the schedules alone.
`--stock-kernels` gives the baselines torch's ordinary linear layers, as the publishers' code has.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import torch

from lampwright.agent.backbones.allocator import reuse_freed_memory
from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.families import LLADA
from lampwright.agent.backbones.diffusion.network import Network, Shape
from lampwright.agent.backbones.diffusion.sampler import Row, denoise
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.backbones.precision import Precision, choose_device, choose_precision

T = TypeVar("T")

# LLaDA-8B at an eighth of its width and vocabulary: 125M parameters, 6.9% of the products in the head.
SHAPE = Shape(15808, 512, 32, 4, 4, 128, 1536, rope_theta=5e5, norm_eps=1e-5, rope_in_float32=True)
PROMPT, NEW, BLOCK, MASK, END = 512, 128, 32, 0, 1


def build(network: Network, precision: Precision | None, device: torch.device) -> Checkpoint:
    network = copy.deepcopy(network).to(device, precision.dtype if precision else torch.float32)
    for layer in network.layers if precision else ():
        precision.convert(layer)
    return Checkpoint(network, LLADA, None, 4096, MASK, END, (END,))


@torch.inference_mode()
def baseline(model: Checkpoint, prompt: list[int], *, dual_cache: bool) -> list[int]:
    """One row, the head on every position that is run, and the softmax in float64 if it is Fast-dLLM's."""
    network, canvas = model.network, torch.tensor([prompt + [MASK] * NEW], device=model.device)
    for start in range(PROMPT, PROMPT + NEW, BLOCK):
        block = canvas[:, start : start + BLOCK]
        cache = network.new_cache(*canvas.shape) if dual_cache else None
        for step in range(BLOCK):
            first = start if dual_cache and step else 0
            logits = network.head(network(block if first else canvas, cache=cache, start=first))[0]
            confidence, tokens = logits.to(torch.float64 if dual_cache else logits.dtype).softmax(-1).max(-1)
            within = slice(start - first, start - first + BLOCK)
            best = confidence[within].masked_fill(block[0] != MASK, -1).argmax()
            block[0, best] = tokens[within][best]
    return canvas[0, PROMPT:].tolist()


def ours(model: Checkpoint, prompts: list[list[int]], cache: str, kept: list[int] = ()) -> list[list[int]]:
    rows = [Row(prompt, [*kept, *[MASK] * (NEW - len(kept))]) for prompt in prompts]
    return denoise(model, rows, Schedule(block=BLOCK, cache=cache, stop_early=False)).replies.tolist()


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()  # It ends in tolist(), which waits for the device.
    return time.perf_counter() - started, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-kernels", action="store_true")
    parser.add_argument("--cached-only", action="store_true", help="Skip the two slow, uncached runs.")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    device, network = choose_device("auto"), Network(SHAPE).requires_grad_(False)
    network.head.weight[[MASK, END]] = 0
    model = build(network, Precision(device, "float32"), device)
    theirs = build(network, None, device) if arguments.stock_kernels else model
    automatic = choose_precision("auto", device, 125e6, checks_int8=False)
    reduced = build(network, automatic, device)
    prompts = torch.randint(2, SHAPE.vocabulary, (8, PROMPT)).tolist()
    reuse_freed_memory()
    ours(model, prompts[:1], "dual", [5] * (NEW - 2))
    ours(reduced, prompts[:1], "dual", [5] * (NEW - 2))

    # The short runs alternate, so that a slow moment of the machine falls on both.
    pairs = [
        (
            timed(lambda: baseline(theirs, prompts[0], dual_cache=True)),
            timed(lambda: ours(model, prompts[:1], "dual")),
        )
        for _ in range(3)
    ]
    dual, cached = (statistics.median(pair[side][0] for pair in pairs) for side in (0, 1))
    reply, ratios = pairs[0][1][1][0], [before[0] / after[0] for before, after in pairs]
    print(f"Dual cache {dual:.1f} s, cached mode {cached:.1f} s, same tokens: {pairs[0][0][1] == reply}")
    print(f"  one problem: {dual / cached:.2f}× (3 pairs, {min(ratios):.2f} to {max(ratios):.2f})")
    eight, _ = timed(lambda: ours(model, prompts, "dual"))
    print(f"  eight problems, {eight:.1f} s: {8 * dual / eight:.2f}× its throughput")
    rounds = [
        timed(lambda p=p: ours(model, prompts[:1], "dual", reply[: p + 1]))[0] for p in range(8, NEW, 16)
    ]
    print(f"  a LAMP round that keeps its prefix: {statistics.mean(rounds) / cached:.2f} of a decode")
    auto, _ = timed(lambda: ours(reduced, prompts[:1], "dual"))
    print(f"  --precision auto ({automatic.name}): a further {cached / auto:.2f}×", flush=True)
    if arguments.cached_only:
        return
    published, expected = timed(lambda: baseline(theirs, prompts[0], dual_cache=False))
    exact, [tokens] = timed(lambda: ours(model, prompts[:1], "none"))
    print(
        f"Publishers' schedule {published:.1f} s, exact mode {exact:.1f} s, same tokens: {tokens == expected}"
    )
    print(f"  exact mode {published / exact:.2f}×, cached mode {published / cached:.1f}×")


if __name__ == "__main__":
    main()
