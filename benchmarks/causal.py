"""The local engine beside transformers' float32 `generate` and llama.cpp at Q8_0, on the same threads.

    python tests/support/gguf_export.py HuggingFaceTB/SmolLM2-1.7B-Instruct model.gguf --type q8_0
    python benchmarks/causal.py GSM8K.jsonl --gguf model.gguf

The file's worked answers are the text on which KL is measured. llama-batched-bench must be on PATH.
Every engine gets prompts of 48 tokens that share nothing, and writes 16 more.
"""

import argparse
import gc
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.functional import kl_div
from transformers import AutoModelForCausalLM

from lampwright.agent.backbones.base import Message
from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.causal.backbone import CausalBackbone
from lampwright.agent.backbones.causal.engine import Row
from lampwright.agent.backbones.causal.pages import Cache
from lampwright.agent.backbones.loading import load_backbone
from lampwright.agent.settings import Settings

PROMPT, NEW, BATCHES, REPEATS, KL_TOKENS, STEPWISE = 48, 16, (1, 8), 3, 5000, 8
Speeds = tuple[float, float]  # Tokens a second: reading prompts, and writing.


def prompts(batch: int) -> torch.Tensor:
    return torch.randint(100, 40_000, (batch, PROMPT), generator=torch.Generator().manual_seed(batch))


def timed(batch: int, generate: Callable[[Callable[[], None]], None]) -> Speeds:
    """`generate` calls back each time that every row has one more token."""
    marks = [time.perf_counter()]
    generate(lambda: marks.append(time.perf_counter()))
    return batch * PROMPT / (marks[1] - marks[0]), batch * (len(marks) - 2) / (marks[-1] - marks[1])


def ours(backbone: CausalBackbone, batch: int) -> Speeds:
    def generate(mark: Callable[[], None]) -> None:
        backbone.forget()
        rows, marked = [Row(prompt) for prompt in prompts(batch).tolist()], PROMPT
        for ready, hidden in backbone._engine.run(rows):
            for row, token in zip(
                ready, backbone.model.sampling_logits(hidden).argmax(-1).tolist(), strict=True
            ):
                row.tokens.append(token)
            if (shortest := min(len(row.tokens) for row in rows)) > marked:
                marked = shortest
                mark()
            if shortest > PROMPT + NEW:
                return

    return timed(batch, generate)


def stock(model: AutoModelForCausalLM, batch: int) -> Speeds:
    def generate(mark: Callable[[], None]) -> None:
        def criterion(tokens: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
            mark()
            return torch.zeros(len(tokens), dtype=torch.bool)

        tokens, count = prompts(batch), NEW + 1
        model.generate(
            tokens, attention_mask=torch.ones_like(tokens), do_sample=False,
            min_new_tokens=count, max_new_tokens=count, stopping_criteria=[criterion],
        )  # fmt: skip

    return timed(batch, generate)


def llama_cpp(gguf: Path) -> dict[int, list[Speeds]]:
    threads, batches = str(torch.get_num_threads()), ",".join(map(str, (1, *BATCHES * REPEATS)))
    command = ["llama-batched-bench", "-m", str(gguf), "-t", threads, "-tb", threads, "-c", "2048"]
    command += ["-npp", str(PROMPT), "-ntg", str(NEW), "-npl", batches, "--output-format", "jsonl"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    runs = [json.loads(line) for line in (done.stdout + done.stderr).splitlines() if line.startswith("{")][1:]
    return {
        batch: [(run["speed_pp"], run["speed_tg"]) for run in runs if run["pl"] == batch] for batch in BATCHES
    }


@torch.inference_mode()
def divergence(backbone: CausalBackbone, reference: AutoModelForCausalLM, problems: Path) -> str:
    model, each, same = backbone.model, [], []
    for row in map(json.loads, problems.read_text().splitlines()):
        tokens = model.chat.encode((Message("user", row["question"]), Message("assistant", row["answer"])))
        exact = reference(torch.tensor([tokens])).logits[0].log_softmax(-1)
        # Prompts and written tokens take different paths through attention, so both are measured.
        cache, parts = Cache(), [tokens[:-STEPWISE], *([t] for t in tokens[-STEPWISE:])]
        logits = model.head(torch.cat([model.extend([(cache, part)]) for part in parts])).float()
        each.append(kl_div(logits.log_softmax(-1), exact, reduction="none", log_target=True).sum(-1))
        same.append(logits.argmax(-1) == exact.argmax(-1))
        if sum(map(len, each)) >= KL_TOKENS:
            break
    error = 1.96 * statistics.stdev(float(kl.mean()) for kl in each) / len(each) ** 0.5
    return (
        f"KL from float32 over {sum(map(len, each)):,} tokens: {torch.cat(each).mean():.3f} ± {error:.3f} "
        f"({torch.cat([kl[-STEPWISE:] for kl in each]).mean():.3f} on those run one at a time), "
        f"same top token {torch.cat(same).float().mean():.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path)
    parser.add_argument("--gguf", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    arguments = parser.parse_args()
    card, started = find_model(arguments.model, None, "cpu", print), time.perf_counter()
    backbone = load_backbone(card, Settings(device="cpu"), print)
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e9
    print(
        f"Loaded as {backbone.model.precision.name} in {time.perf_counter() - started:.1f} s, "
        f"{resident:.1f} GB resident"
    )

    ours(backbone, 8)
    runs = {"Lampwright": {batch: [ours(backbone, batch) for _ in range(REPEATS)] for batch in BATCHES}}
    runs["llama.cpp Q8_0"] = llama_cpp(arguments.gguf)
    reference = AutoModelForCausalLM.from_pretrained(card.folder, dtype=torch.float32)
    print(divergence(backbone, reference, arguments.problems))  # This also warms the reference up.
    del backbone
    gc.collect()
    runs["transformers float32"] = {batch: [stock(reference, batch)] for batch in BATCHES}

    print(f"\nTokens a second on {torch.get_num_threads()} threads: median (range), and our ratio to it\n")
    print("| Engine | Writing, batch 1 | Writing, batch 8 | Reading prompts |\n|---|---|---|---|")
    for name, by_batch in runs.items():
        cells = []
        for batch, phase in ((1, 1), (8, 1), (8, 0)):
            speeds, own = ([run[phase] for run in each[batch]] for each in (by_batch, runs["Lampwright"]))
            ratio = statistics.median(own) / statistics.median(speeds)
            cells.append(
                f"{statistics.median(speeds):.1f} ({min(speeds):.1f} to {max(speeds):.1f}), {ratio:.2f}×"
            )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
