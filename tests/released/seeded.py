"""Seeded runs under the default settings, with `learn` and feedback, and what is recorded of them."""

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


@dataclass(frozen=True)
class Case:
    model: str
    """`countdown-tiny`, `server`, or the family of a tiny random checkpoint."""
    steps: tuple
    """Each is a function of a solver and a folder, and gives the lines to record."""
    settings: dict


def solving(*problems):
    def step(solver, folder):
        results = solver.run(write_problems(folder / "problems.jsonl", problems))
        return [line for result in results for line in result_lines(result)]

    return step


def learning(*problems):
    def step(solver, folder):
        learned = solver.learn(write_problems(folder / "train.jsonl", problems))
        return [{"learned": {k: v for k, v in vars(learned).items() if k not in ("run", "seconds")}}]

    return step


def judging(problem, *verdicts):
    def step(solver, _):
        result = solver.solve(problem.question)
        given = [vars(solver.feedback(result, **verdict)) for verdict in verdicts]
        fields = ("learned", "withdrawn", "repeated")
        return [*result_lines(result), *({"feedback": {f: each[f] for f in fields}} for each in given)]

    return step


def puzzles(*questions):
    return [s.Known(f"Make {question}", None, ()) for question in questions]


# Greedy decoding solves the first, a search repairs the next two, and the last stays wrong.
PUZZLES = puzzles("24 from 2 3 9", "14 from 2 10 2", "24 from 2 3 10", "22 from 3 13 3")
WORDS = [s.APPLES, s.PEARS, s.TRAIN, s.RIVER, s.APPLES]


def countdown(*steps, **settings):
    return Case("countdown-tiny", steps or (solving(*PUZZLES),), settings)


def tiny(family, **settings):
    return Case(family, (solving(s.APPLES, s.TRAIN),), {"max_tokens": 8, "batch_size": 2} | settings)


def served(*steps, **settings):
    return Case("server", steps, settings)


CASES = {
    "countdown": countdown(solving(*PUZZLES, *puzzles("24 from 2 3 99"), *PUZZLES[:2])),
    "countdown-learn": countdown(learning(*PUZZLES), solving(*PUZZLES[1:3])),
    "countdown-lamp-paper": countdown(budget=4, lamp={"variant": "paper"}),
    "countdown-particle-filter": countdown(solver="particle-filter", budget=4),
    "causal": tiny("causal"),
    "causal-nabla": tiny("causal", solver="nabla", budget=2, nabla={"steps": 2}),
    "causal-reward-model": tiny("causal", solver="best-of-n", reward="model:reward"),
    "llada": tiny("llada"),
    "llada-self-reward": tiny("llada", reward="self", budget=2),
    "served": served(solving(s.COINS, s.DISPUTED, s.REFUSED, s.RIVER, s.COINS, s.TRAIN, s.CRASHING)),
    "served-calibrated": served(solving(s.APPLES, s.PEARS, s.RIVER), calibration=CALIBRATION),
    "served-self-consistency": served(solving(s.APPLES, s.STAIRS), solver="self-consistency", budget=5),
    "served-beam": served(solving(s.STAIRS), solver="beam", budget=4),
    "served-checker": served(solving(s.PRIMES, s.NO_PRIMES), solving(s.PRIMES), check=CHECKER),
    "served-skill": served(solving(s.SIGNS), solving(s.MORE_SIGNS, s.NO_SIGNS)),
    "learn-calculations": served(
        learning(s.COINS, s.MARGINS[0], s.RENT, s.TRAIN, *s.BOXES[:1]),
        learning(s.COINS, s.MARGINS[2], *s.BOXES[1:3]),
        solving(s.MARGINS[1], s.BOXES[4], s.RENT),
    ),
    "learn-labels": served(
        learning(*s.TICKETS[:12]),
        learning(*s.TICKETS[:2]),
        solving(s.TICKETS[0], *s.TICKETS[12:]),
        judging(s.ODD_TICKET, {"answer": "refund"}),
        solving(s.ODD_TICKET),
        labels=["refund", "delivery"],
    ),
    "feedback": served(
        judging(s.COINS, {"right": True}, {"right": True}),
        judging(s.RENT, {"answer": "11700", "comment": "A rent is paid again every month."}),
        judging(s.RIVER, {"right": True}, {"right": False}),
        judging(s.TRAIN, {"answer": "45"}),
        solving(s.COINS, s.RENT, s.RIVER, s.TRAIN),
    ),
    "mode-empty": served(solving(s.IMAGINED, s.BOXES[0]), memory_mode="empty"),
    "mode-history": served(solving(*WORDS), memory_mode="history", context=256, max_tokens=100),
    "mode-cumulative": served(solving(*WORDS[:4]), memory_mode="cumulative", batch_size=1),
    "mode-synthesis": served(solving(*WORDS[:4]), memory_mode="synthesis", batch_size=2),
}


def make_models(folder):
    make_causal(folder / "causal")
    make_causal(folder / "reward", head="ForSequenceClassification", num_labels=1)
    make_diffusion(folder / "llada", "llada")


def write_problems(path, problems):
    rows = [{"question": known.question} | ({"answer": known.key} if known.key else {}) for known in problems]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(case, models, folder):
    """Returns the lines of a recording, and the requests that a server was sent."""
    memory = folder / "memory.db"
    settings = case.settings | {"memory": memory}
    with ExitStack() as stack:
        if case.model == "server":
            server = stack.enter_context(FakeServer(s.reply_to))
            settings |= {"model": server.model, "base_url": server.url}
        else:
            model = case.model if case.model == "countdown-tiny" else models / case.model
            settings |= {"model": model, "device": "cpu", "precision": "float32"}
        if settings.get("reward") == "model:reward":
            settings["reward"] = f"model:{models / 'reward'}"
        solver = stack.enter_context(Solver(**settings))
        lines = [line for step in case.steps for line in step(solver, folder)]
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
