"""Seeded runs of every solver and memory mode, and what is recorded of them."""

import hashlib
import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from released import scripted as s
from released.commands import lampwright
from support.fake_server import FakeServer
from support.models import make_causal, make_diffusion

from lampwright import Solver

RECORDINGS = Path(__file__).parent / "runs"
CHECKER = f"{Path(__file__).parent / 'checker.py'}:check"
CALIBRATION = {"bias": 0.2, "slip": -3, "agreeing": 1, "disagreeing": -0.5}
CALIBRATION |= {"correctness": 0.8, "calculation": 0.3, "understanding": 0.2, "completeness": 0.1}
# The defaults have moved on. These settings keep what the first release did, and a resumed run gets them.
AS_RELEASED = dict.fromkeys(("two_routes", "lazy_verifiers", "replay", "refit"), False) | {"batch_size": 1}


@dataclass(frozen=True)
class Case:
    model: str
    """`countdown-tiny`, `server`, or the family of a tiny random checkpoint."""
    problems: list
    settings: dict
    before: "Case | None" = None
    """A run that fills the memory first."""


def puzzles(*questions):
    return [s.Known(f"Make {question}", None, ()) for question in questions]


# Greedy decoding solves the first, a search repairs the next two, and the last stays wrong.
PUZZLES = puzzles("24 from 2 3 9", "14 from 2 10 2", "24 from 2 3 10", "22 from 3 13 3")
OUT_OF_RANGE = puzzles("24 from 2 3 99")
WORDS = [s.APPLES, s.PEARS, s.TRAIN, s.RIVER, s.APPLES]


def countdown(problems=PUZZLES, **settings):
    return Case("countdown-tiny", problems, {"memory_mode": "off"} | settings)


def tiny(family, problems=(s.APPLES,), **settings):
    return Case(family, problems, {"memory_mode": "off", "max_tokens": 8} | settings)


def served(problems, before=None, **settings):
    return Case("server", problems, settings, before)


TWO = (s.APPLES, s.TRAIN)
CASES = {
    "countdown-direct": countdown(solver="direct"),
    "countdown-lamp": countdown(budget=4),
    "countdown-lamp-batched": countdown(budget=5, width=2, batch_size=4, seed=1),
    "countdown-lamp-paper": countdown(PUZZLES[:3], budget=4, lamp={"variant": "paper"}, batch_size=2),
    "countdown-lamp-appendix-d": countdown(PUZZLES[1:2], budget=4, lamp={"variant": "appendix-d"}),
    "countdown-best-of-n": countdown(solver="best-of-n", budget=4, width=2, batch_size=3),
    "countdown-self-consistency": countdown(solver="self-consistency", reward="rules", batch_size=2),
    "countdown-particle-filter": countdown(solver="particle-filter", budget=4, batch_size=4),
    "countdown-beam": countdown(PUZZLES[1:3], solver="beam", budget=4),
    "countdown-adaptive": countdown(
        PUZZLES[:2] + OUT_OF_RANGE + PUZZLES[:2], memory_mode="adaptive", batch_size=3
    ),
    "causal-direct": tiny("causal", solver="direct", prompt="answer"),
    "causal-lamp": tiny("causal", memory_mode="adaptive"),
    "causal-lamp-batched": tiny("causal", TWO, budget=2, batch_size=2, lamp={"fraction": 0.3, "window": 1}),
    "causal-best-of-n": tiny("causal", solver="best-of-n", width=2, weighted=True),
    "causal-self-consistency": tiny("causal", TWO, solver="self-consistency", reward="rules", batch_size=2),
    "causal-particle-filter": tiny("causal", solver="particle-filter", budget=2),
    "causal-nabla": tiny("causal", solver="nabla", budget=2, nabla={"steps": 2}),
    "causal-nabla-batched": tiny(
        "causal", TWO, solver="nabla", reward="oracle", batch_size=2, nabla={"steps": 2}
    ),
    "causal-reward-model": tiny("causal", TWO, solver="best-of-n", reward="model:reward", batch_size=2),
    "causal-cumulative": tiny("causal", TWO, solver="direct", reward="rules", memory_mode="cumulative"),
    "llada-lamp": tiny("llada", (s.RIVER,)),
    "llada-lamp-paper": tiny("llada", lamp={"variant": "paper"}),
    "llada-lamp-appendix-d": tiny(
        "llada", TWO, lamp={"variant": "appendix-d"}, budget=4, reward="rules", batch_size=2
    ),
    "llada-beam": tiny("llada", solver="beam", budget=2, diffusion={"block": 4}),
    "dream-lamp-batched": tiny("Dream", TWO, budget=2, batch_size=2, lamp={"keep": "prefix"}),
    "qwen3-particle-filter": tiny("a2d-qwen3", solver="particle-filter", budget=2, diffusion={"block": 4}),
    "qwen3-history": tiny("a2d-qwen3", TWO, solver="direct", reward="rules", memory_mode="history"),
    "server-direct": served([s.APPLES, s.REFUSED, s.TRAIN], solver="direct", memory_mode="off"),
    "server-best-of-n": served([s.PEARS, s.REFUSED, s.TRAIN], width=2, batch_size=3, memory_mode="off"),
    "server-self-consistency": served(
        [s.APPLES, s.STAIRS], solver="self-consistency", budget=5, reward="rules", accept=1, memory_mode="off"
    ),
    "server-particle-filter": served(
        [s.STAIRS, s.APPLES], solver="particle-filter", batch_size=2, memory_mode="off"
    ),
    "server-beam": served([s.STAIRS], solver="beam", budget=4, memory_mode="off"),
    "server-calibrated": served([s.APPLES, s.PEARS], calibration=CALIBRATION),
    "server-code": served(
        [s.BOXES[0], s.CRASHING, s.IMAGINED], solver="direct", reward="rules", batch_size=3
    ),
    "server-code-off": served([s.IMAGINED], solver="direct", reward="rules", code_turns=0),
    "server-checked-skill": served([s.SIGNS, s.MORE_SIGNS, s.NO_SIGNS], budget=2),
    "server-confirmed-skill": served(s.BOXES, solver="direct", reward="rules", learn_from_key=True),
    "server-checker": served([s.PRIMES, s.NO_PRIMES, s.PRIMES], check=CHECKER, batch_size=2),
    "server-oracle": served([s.PEARS, s.TRAIN, s.APPLES], reward="oracle"),
    "server-learn-from-key": served(WORDS, solver="direct", reward="rules", learn_from_key=True),
    "server-frozen": served(
        [s.PEARS, s.APPLES, s.RIVER], served([s.APPLES], reward="oracle"), reward="rules", freeze_memory=True
    ),
    "server-other-curator": served([s.APPLES], reward="rules", curator_model="curator"),
    "server-small-context": served(
        WORDS, solver="direct", reward="rules", memory_mode="history", context=256, max_tokens=100
    ),
}
for size, suffix in [(1, ""), (2, "-batched")]:
    CASES[f"mode-adaptive{suffix}"] = served(WORDS, batch_size=size, budget=2)
    for mode in ["off", "empty", "history", "retrieval", "cumulative", "synthesis"]:
        problems = [s.APPLES, s.IMAGINED] if mode in ("off", "empty") else WORDS
        CASES[f"mode-{mode}{suffix}"] = served(
            problems, memory_mode=mode, batch_size=size, solver="direct", reward="rules"
        )


def make_models(folder):
    make_causal(folder / "causal")
    make_causal(folder / "reward", head="ForSequenceClassification", num_labels=1)
    for family in ("llada", "Dream", "a2d-qwen3"):
        make_diffusion(folder / family, family)


def write_problems(path, problems):
    rows = [{"question": known.question} | ({"answer": known.key} if known.key else {}) for known in problems]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(case, models, folder):
    """Returns the lines of a recording, and the requests that a server was sent."""
    memory = folder / "memory.db"
    if case.before:
        run(case.before, models, folder)
    settings = AS_RELEASED | case.settings | {"memory": memory}
    with ExitStack() as stack:
        if case.model == "server":
            server = stack.enter_context(FakeServer(s.reply_to))
            server.get["/v1/models"]["data"].append({"id": "curator"})
            settings |= {"model": server.model, "base_url": server.url}
        else:
            model = case.model if case.model == "countdown-tiny" else models / case.model
            settings |= {"model": model, "device": "cpu", "precision": "float32"}
        if settings.get("reward") == "model:reward":
            settings["reward"] = f"model:{models / 'reward'}"
        solver = stack.enter_context(Solver(**settings))
        results = list(solver.run(write_problems(folder / "problems.jsonl", case.problems)))
    lines = [line for result in results for line in result_lines(result)]
    if memory.exists():
        lines += entry_lines(memory)
    return lines, server.requests if case.model == "server" else []


def result_lines(result):
    """The result without what differs between runs, and then each of its events."""
    lines = [
        result.model_dump(mode="json", exclude={"format", "uid", "seconds", "run", "trace"}),
        *result.trace,
    ]
    for line in lines:
        if CHECKER in (line.get("reason") or ""):
            line["reason"] = line["reason"].replace(CHECKER, "checker.py:check")
    return lines


def entry_lines(memory):
    fields = ("id", "kind", "text", "evidence", "helped", "harmed")
    listed = lampwright("memory", "list", "--json", "--memory", memory).records
    return [{"entry": {name: entry[name] for name in fields}} for entry in listed]


def digest(request):
    """Names a request by its model, prompt and sampling, in far less room than they take."""
    parts = [request.get(name) for name in ("model", "messages", "max_tokens", "temperature", "seed")]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:6]
