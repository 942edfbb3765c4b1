"""The diffusion sampler beside the publishers' schedule and Fast-dLLM's dual cache.

    python benchmarks/diffusion.py

Random weights, a 512-token prompt, 128 new tokens, blocks of 32 and one token a step. On a card the network
has LLaDA-8B's shape, and on a CPU an eighth of its width. The baselines are ours, written from their
descriptions: one row, on this network with torch's own linear layers.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace

import torch

from lampwright.agent.backbones.allocator import reuse_freed_memory
from lampwright.agent.backbones.batching import BatchSize
from lampwright.agent.backbones.devices import choose_device, free_bytes
from lampwright.agent.backbones.diffusion.canvas import Canvas, Row
from lampwright.agent.backbones.diffusion.checkpoint import Checkpoint
from lampwright.agent.backbones.diffusion.engine import Engine
from lampwright.agent.backbones.diffusion.families.family import Shape
from lampwright.agent.backbones.diffusion.families.llada import LLADA
from lampwright.agent.backbones.diffusion.network import Network
from lampwright.agent.backbones.diffusion.sampler import denoise
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.backbones.precision import Precision, unquantised

LLADA_8B = Shape(126_464, 4096, 32, 32, 32, 128, 12_288, rope_theta=5e5, norm_eps=1e-5, rope_in_float32=True)
SMALL = replace(LLADA_8B, vocabulary=15_808, width=512, heads=4, kv_heads=4, mlp_width=1536)
PROMPT, NEW, BLOCK, MASK, END = 512, 128, 32, 0, 1
_BYTES_A_LAYER, _BYTES_BESIDE = 4.4e8 + 1e8, 4e9  # With its part of a cache for eight rows.


def random_model(shape: Shape, precision: Precision) -> Checkpoint:
    with torch.device("meta"):
        network = Network(shape).to(precision.dtype).requires_grad_(False)
    torch.manual_seed(0)
    for parameter in network.to_empty(device=precision.device).parameters():
        parameter.normal_(1 if parameter.ndim == 1 else 0, 0.02)
    network.head.weight[[MASK, END]] = 0
    return Checkpoint(network, LLADA, None, 4096, MASK, END, (END,))


@torch.inference_mode()
def baseline(model: Checkpoint, prompt: list[int], reply: list[int], *, dual_cache: bool) -> list[int]:
    """The head runs on every position that is read, and Fast-dLLM's softmax is in float64."""
    network, canvas = model.network, torch.tensor([[*prompt, *reply]], device=model.device)
    positions = torch.arange(PROMPT + NEW, device=model.device)[None]
    for start in range(PROMPT, PROMPT + NEW, BLOCK):
        block, cache = (
            canvas[0, start : start + BLOCK],
            network.new_cache(*canvas.shape) if dual_cache else None,
        )
        is_first = True
        while (block == MASK).any():
            window = slice(0, None) if is_first or not dual_cache else slice(start, start + BLOCK)
            logits = network.head(
                network(canvas[:, window], positions[:, window], None, cache, PROMPT + NEW)
            )[0]
            confidence, tokens = logits.to(torch.float64 if dual_cache else logits.dtype).softmax(-1).max(-1)
            within = slice(start - window.start, start - window.start + BLOCK)
            best = confidence[within].masked_fill(block != MASK, -1).argmax()
            block[best], is_first = tokens[within][best], False
    return canvas[0, PROMPT:].tolist()


def ours(
    engine: Engine, model: Checkpoint, prompts: list[list[int]], reply: list[int], cache: str
) -> list[int]:
    rows, schedule = [Row(prompt, reply) for prompt in prompts], Schedule(block=BLOCK, cache=cache)
    canvases = engine.run(
        rows, schedule, lambda at: denoise(Canvas(model, schedule, rows[at]), lambda _: None)
    )
    return canvases[0].reply.tolist()


def timed(decode: Callable[[], list[int]], *, warm_up: bool) -> tuple[float, list[int]]:
    """A reply is a list, so it has waited for the device."""
    if warm_up:
        decode()
    started = time.perf_counter()
    reply = decode()
    return time.perf_counter() - started, reply


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=LLADA_8B.layers)
    device = choose_device("auto")
    is_card, layers = device.type == "cuda", parser.parse_args().layers
    if is_card:
        layers = max(1, min(layers, int((free_bytes(device) - _BYTES_BESIDE) / _BYTES_A_LAYER)))
    shape, precision = (
        replace(LLADA_8B if is_card else SMALL, layers=layers),
        Precision(device, unquantised(device)),
    )
    print(f"{layers} layers of width {shape.width}, in {precision.name} on {device}", flush=True)
    stock = model = random_model(shape, precision)
    if not is_card:
        model = random_model(shape, precision)
        for layer in model.network.layers:
            precision.convert(layer)
    reuse_freed_memory()
    engine, prompts = (
        Engine(model, BatchSize(8, print), print),
        torch.randint(2, shape.vocabulary, (8, PROMPT)).tolist(),
    )

    def compare(name: str, reply: list[int], cache: str, batches: tuple[int, ...]) -> None:
        rival, theirs = timed(
            lambda: baseline(stock, prompts[0], reply, dual_cache=cache != "none"), warm_up=is_card
        )
        print(f"{name}: {reply.count(MASK) / rival:.1f} tokens a second", flush=True)
        for batch in batches:
            seconds, own = timed(
                lambda b=batch: ours(engine, model, prompts[:b], reply, cache), warm_up=is_card
            )
            same = sum(a == b for a, b, given in zip(own, theirs, reply, strict=True) if given == MASK)
            rate = (
                f"{batch * reply.count(MASK) / seconds:.1f} tokens a second, {batch * rival / seconds:.2f}×"
            )
            print(
                f"  ours at batch {batch}: {rate}; {same} of {reply.count(MASK)} tokens the same", flush=True
            )

    ours(engine, model, prompts[:1], [5] * (NEW - 2) + [MASK] * 2, "dual")
    compare("The dual cache", [MASK] * NEW, "dual", (1, 8))
    # Without a cache every step costs the same, so the last few stand for all.
    compare("The publishers' schedule", [5] * (NEW - 8) + [MASK] * 8, "none", (1,))
    if is_card:
        print(f"CUDA graphs: {'failed' if engine.stepper.graphs.has_failed else 'in use'}")
        print(f"Peak memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
