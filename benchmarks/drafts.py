"""What drafts gain at batch 1, when the model writes a program after two recalled examples.

    lampwright learn TRAIN.jsonl --config TASK.toml --memory programs.db
    python benchmarks/drafts.py TEST.jsonl --config TASK.toml --memory programs.db

Problems that recall fewer examples, or none that is a program, are passed over.
"""

import argparse
import itertools
import resource
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from lampwright.agent.agent import Agent
from lampwright.agent.backbones.base import Request
from lampwright.agent.backbones.batching import BatchSize
from lampwright.agent.backbones.causal.backbone import CausalBackbone
from lampwright.agent.backbones.causal.model import CausalModel
from lampwright.agent.formats import prompts_for
from lampwright.agent.nodes.recall import recall_for
from lampwright.agent.settings import Settings
from lampwright.agent.state import Attempt
from lampwright.config import read_config
from lampwright.rewards.candidates import Format
from lampwright.tasks.problem import Item
from lampwright.tasks.sources import open_source

EXAMPLES, MAX_TOKENS = 2, 256


def requests(agent: Agent, items: Iterable[Item]) -> Iterator[Request]:
    """The product's own prompts, as its `recall` node builds them."""
    for item in items:
        attempt, context = (
            Attempt(item.problem, 0, agent.runtime.models.backbone.context),
            agent.context({0: item}),
        )
        prompt = prompts_for(attempt, recall_for(attempt, context), context).first
        if prompt.format is Format.PROGRAM and len(prompt.recall.entries) == EXAMPLES:
            yield Request(prompt.messages, MAX_TOKENS)


def timed(model: CausalModel, request: Request, speculate: bool) -> tuple[tuple[int, ...], list[float]]:
    """The reply's tokens; and the seconds of reading, the seconds of writing, and the passes."""
    backbone = CausalBackbone(model, BatchSize(1, print), speculate=speculate)  # With no cache yet.
    marks = [time.perf_counter()]
    [reply] = backbone.generate([request], lambda *_: marks.append(time.perf_counter()))
    return reply.tokens, [marks[1] - marks[0], marks[-1] - marks[1], reply.cost.forward_passes - 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--memory", required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--limit", type=int, default=20)
    arguments = parser.parse_args()
    chosen = {"model": arguments.model, "memory": arguments.memory, "freeze_memory": True, "device": "cpu"}
    agent = Agent(Settings.of(read_config(arguments.config) | chosen), print)
    items = open_source(arguments.problems, agent.settings.source_options())

    figures, tokens, same = [], 0, 0
    for request in itertools.islice(requests(agent, items), arguments.limit):
        model = agent.runtime.models.backbone.model
        (reply, without), (drafted, with_) = (timed(model, request, each) for each in (False, True))
        figures.append([without, with_])
        tokens, same = tokens + len(reply), same + (reply == drafted)
    each = np.array(figures)  # [problems, arms, figures]
    print(f"{len(each)} problems, {tokens} tokens, {same} replies the same with drafts and without")
    for name, (reading, writing, passes) in zip(("Without", "With"), each.sum(0), strict=True):
        print(
            f"{name} drafts: {tokens / writing:.1f} tokens a second and {tokens / passes:.2f} a pass, "
            f"after {reading:.0f} s of reading prompts"
        )
    samples = each[np.random.default_rng(0).integers(len(each), size=(1000, len(each)))].sum(1)
    for name, seconds in (("Writing", slice(1, 2)), ("With the reading of prompts", slice(0, 2))):
        whole, drawn = each.sum(0)[:, seconds].sum(-1), samples[..., seconds].sum(-1)
        low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [0.025, 0.975])
        print(f"{name}: {whole[0] / whole[1]:.2f}× ({low:.2f} to {high:.2f})")
    print(f"Peak resident: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
