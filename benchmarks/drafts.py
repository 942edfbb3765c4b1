"""What drafts gain at batch 1, when a model writes a program after two checked examples.

    python benchmarks/drafts.py TRAIN.jsonl TEST.jsonl

Rows have a `question` and a numeric `answer`. The examples are the model's own programs for the nearest
training rows, kept if they print the right answer. A test row with fewer than two is passed over.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np

from lampwright.agent.backbones.base import Message, Request
from lampwright.agent.backbones.batching import ShrinkingBatches
from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.causal.backbone import CausalBackbone
from lampwright.agent.backbones.loading import load_backbone
from lampwright.agent.settings import Settings
from lampwright.memory.store import SentenceEmbedder
from lampwright.tasks.grading import grade
from lampwright.tasks.problem import Problem, TaskSpec
from lampwright.tasks.sandbox import Sandbox, split_at_program

ASKED = Message(
    "system", "Reply with a short Python program, without comments, that prints the number alone."
)
NEIGHBOURS, EXAMPLES, MAX_TOKENS = 3, 2, 160


def request(question: str, examples: list[tuple[str, str]], max_tokens: int = MAX_TOKENS) -> Request:
    turns = [
        turn for asked, reply in examples for turn in (Message("user", asked), Message("assistant", reply))
    ]
    return Request((ASKED, *turns, Message("user", question)), max_tokens)


def is_right(row: dict[str, str], reply: str, sandbox: Sandbox) -> bool:
    program, _ = split_at_program(reply)
    output = sandbox.run(program).output.strip() if program else ""
    problem = Problem("", row["question"], "math", TaskSpec(decimals=2))
    return bool(grade(problem, f"\\boxed{{{output}}}", row["answer"]).correct)


def with_examples(backbone: CausalBackbone, train: list[dict], test: list[dict]) -> list[tuple[str, list]]:
    embedder, sandbox = SentenceEmbedder(Settings().embedder), Sandbox()
    known, asked = (embedder.embed([row["question"] for row in rows]) for rows in (train, test))
    nearest = np.argsort(-asked @ known.T)[:, :NEIGHBOURS].tolist()
    needed = sorted({at for row in nearest for at in row})
    replies = backbone.generate([request(train[at]["question"], []) for at in needed])
    checked = {
        at: (train[at]["question"], reply.text)
        for at, reply in zip(needed, replies, strict=True)
        if is_right(train[at], reply.text, sandbox)
    }
    examples = ([checked[at] for at in row if at in checked][:EXAMPLES][::-1] for row in nearest)
    return [(row["question"], own) for row, own in zip(test, examples, strict=True) if len(own) == EXAMPLES]


def timed(backbone: CausalBackbone, question: str, examples: list) -> tuple[tuple[int, ...], list[float]]:
    """The reply's tokens; and the seconds of reading, the seconds of writing, and the passes."""
    started = time.perf_counter()
    backbone.generate([request(question, examples, max_tokens=1)])  # The prompt stays in the cache.
    read = time.perf_counter()
    [reply] = backbone.generate([request(question, examples)])
    return reply.tokens, [read - started, time.perf_counter() - read, reply.cost.forward_passes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs=2)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--limit", type=int, default=20)
    arguments = parser.parse_args()
    train, test = (list(map(json.loads, file.read_text().splitlines())) for file in arguments.files)
    card, started = find_model(arguments.model, None, "cpu", print), time.perf_counter()
    drafting = load_backbone(card, Settings(device="cpu"), print)
    print(f"Loaded in {time.perf_counter() - started:.0f} s")
    plain = CausalBackbone(drafting.model, ShrinkingBatches(1, print), speculate=False)

    figures, tokens, same = [], 0, 0
    for question, examples in with_examples(drafting, train, test[: arguments.limit]):
        (reply, without), (drafted, with_) = (timed(each, question, examples) for each in (plain, drafting))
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
