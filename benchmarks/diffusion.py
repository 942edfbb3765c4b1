"""The diffusion sampler beside the publishers' schedule and Fast-dLLM's dual cache.

    python benchmarks/diffusion.py

Random weights in LLaDA's proportions, a 512-token prompt, 128 new tokens, blocks of 32, one token a step.
The baselines run on this project's network: with our linear kernels, which compares the schedules alone, and
with torch's own, which is what their code uses. They take turns with the sampler, step by step, so that a
slow moment of the machine falls on all of them.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable, Iterator, Sequence

import torch

from lampwright.agent.backbones.allocator import reuse_freed_memory
from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.families.family import Shape
from lampwright.agent.backbones.diffusion.families.llada import LLADA
from lampwright.agent.backbones.diffusion.network import Network
from lampwright.agent.backbones.diffusion.sampler import Canvas, Row, denoise
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.backbones.precision import Precision, choose_device, choose_precision

# LLaDA-8B at an eighth of its width and vocabulary: 125M parameters, 6.9% of the products in the head.
SHAPE = Shape(15808, 512, 32, 4, 4, 128, 1536, rope_theta=5e5, norm_eps=1e-5, rope_in_float32=True)
PROMPT, NEW, BLOCK, MASK, END = 512, 128, 32, 0, 1


def build(network: Network, precision: Precision | None, device: torch.device) -> Checkpoint:
    network = copy.deepcopy(network).to(device, precision.dtype if precision else torch.float32)
    for layer in network.layers if precision else ():
        precision.convert(layer)
    return Checkpoint(network, LLADA, None, 4096, MASK, END, (END,))


@torch.inference_mode()
def baseline(
    model: Checkpoint, prompt: list[int], kept: Sequence[int], dual_cache: bool
) -> Iterator[list[int]]:
    """One row, the head on every position that is run, and the softmax in float64 if it is Fast-dLLM's."""
    network, canvas = (
        model.network,
        torch.tensor([[*prompt, *kept, *[MASK] * (NEW - len(kept))]], device=model.device),
    )
    for start in range(PROMPT + len(kept), PROMPT + NEW, BLOCK):
        block = canvas[:, start : start + BLOCK]
        cache = network.new_cache(*canvas.shape) if dual_cache else None
        for step in range(BLOCK):
            first = start if dual_cache and step else 0
            logits = network.head(network(block if first else canvas, cache=cache, start=first))[0]
            confidence, tokens = logits.to(torch.float64 if dual_cache else logits.dtype).softmax(-1).max(-1)
            within = slice(start - first, start - first + BLOCK)
            best = confidence[within].masked_fill(block[0] != MASK, -1).argmax()
            block[0, best] = tokens[within][best]
            yield canvas[0, PROMPT:].tolist()


def ours(
    model: Checkpoint,
    prompts: list[list[int]],
    cache: str,
    kept: Sequence[int] = (),
    watch: Callable[[object], None] | None = None,
) -> tuple[float, list[int]]:
    """Seconds, and the first reply."""
    rows = [Row(prompt, [*kept, *[MASK] * (NEW - len(kept))]) for prompt in prompts]
    schedule, started = Schedule(block=BLOCK, cache=cache, stop_early=False), time.perf_counter()
    reply = denoise(model, rows, schedule, watch).replies[0].tolist()  # This waits for the device.
    return time.perf_counter() - started, reply


def race(
    model: Checkpoint, prompt: list[int], cache: str, rivals: dict[str, Checkpoint], kept: Sequence[int] = ()
) -> tuple[float, dict[str, float], list[int]]:
    """Our seconds, each rival's, and our reply."""
    steps = {name: baseline(rival, prompt, kept, cache == "dual") for name, rival in rivals.items()}
    seconds, replies = dict.fromkeys(rivals, 0.0), {}

    def take_turns(canvas: Canvas) -> None:
        canvas.replies.cpu()
        for name, step in steps.items():
            started = time.perf_counter()
            replies[name] = next(step)
            seconds[name] += time.perf_counter() - started

    total, reply = ours(model, [prompt], cache, kept, take_turns)
    own = total - sum(seconds.values())
    for name, theirs in seconds.items():
        same = "the same" if replies[name] == reply else "other"
        print(f"  {name}: {theirs:.1f} s against {own:.1f} s, {theirs / own:.2f}×, {same} tokens")
    return own, seconds, reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few-steps", action="store_true", help="Only the exact mode, on torch's kernels.")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    device, network = choose_device("auto"), Network(SHAPE).requires_grad_(False)
    network.head.weight[[MASK, END]] = 0
    model, stock = build(network, Precision(device, "float32"), device), build(network, None, device)
    prompts = torch.randint(2, SHAPE.vocabulary, (8, PROMPT)).tolist()
    reuse_freed_memory()
    warm_up = [5] * (NEW - 2)
    for each in (model, stock):
        ours(each, prompts[:1], "dual", warm_up)

    if arguments.few_steps:  # Without a cache, every step costs the same.
        print("Exact mode beside the publishers' schedule, over the last 16 steps")
        race(model, prompts[0], "none", {"torch's kernels": stock}, warm_up[: NEW - 16])
        return
    print("Cached mode beside the dual cache, one problem")
    cached, dual, reply = race(model, prompts[0], "dual", {"our kernels": model, "torch's kernels": stock})
    eight, _ = ours(model, prompts, "dual")
    print(f"Eight problems, {eight:.1f} s")
    for name, seconds in dual.items():
        print(f"  {name}: {8 * seconds / eight:.2f}× its throughput")
    rounds = [ours(model, prompts[:1], "dual", reply[:kept])[0] for kept in range(BLOCK // 2, NEW, BLOCK)]
    print(f"A LAMP round that keeps its prefix: {statistics.mean(rounds) / cached:.2f} of a decode")
    if (automatic := choose_precision("auto", device, 125e6, checks_int8=False)).name == "float32":
        print("--precision auto is float32 here, and adds nothing", flush=True)
    else:
        reduced = build(network, automatic, device)
        ours(reduced, prompts[:1], "dual", warm_up)
        print(
            f"--precision auto ({automatic.name}) adds {cached / ours(reduced, prompts[:1], 'dual')[0]:.2f}×"
        )
    print("Exact mode beside the publishers' schedule")
    _, published, _ = race(model, prompts[0], "none", {"our kernels": model})
    print(f"Cached mode beside it: {published['our kernels'] / cached:.1f}×")


if __name__ == "__main__":
    main()
