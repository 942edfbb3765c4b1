"""How well each verifier, the rules and their mix tell right replies from wrong ones.

    python benchmarks/self_reward.py GRADED.jsonl --out verdicts.jsonl

Each line of GRADED has a question, a reply and `correct`. Verdicts are kept in --out, so a run continues.
"""

import argparse
import itertools
import json
from dataclasses import replace
from pathlib import Path

from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.loading import load_backbone
from lampwright.agent.settings import Settings
from lampwright.memory.logistic import sigmoid
from lampwright.rewards.agreement import rules_of
from lampwright.rewards.calibration import Calibration
from lampwright.rewards.candidates import Candidate
from lampwright.rewards.fitting import Graded, auroc, held_out
from lampwright.rewards.signals import signals_of
from lampwright.rewards.verifiers import VERIFIERS, under_review
from lampwright.tasks.grading import extract_answer
from lampwright.tasks.problem import Problem

BATCH = 8


def verdicts(rows: list[dict], model: str, out: Path) -> list[dict[str, float]]:
    done = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []
    if len(done) < len(rows):
        backbone = load_backbone(find_model(model, None, "auto", print), Settings(), print)
    for start in range(len(done), len(rows), BATCH):
        texts = [under_review(row["question"], row["reply"]) for row in rows[start : start + BATCH]]
        columns = [[j.gap for j in backbone.judge(texts, question)] for question in VERIFIERS.values()]
        backbone.forget()
        done += [dict(zip(VERIFIERS, gaps, strict=True)) for gaps in zip(*columns, strict=True)]
        out.write_text("".join(json.dumps(gaps) + "\n" for gaps in done))
    return done


def graded(rows: list[dict], gaps: list[dict[str, float]], *, together: bool) -> list[Graded]:
    """`together` lets the replies to one question agree or disagree with one another."""
    replies = []
    for question, group in itertools.groupby(zip(rows, gaps, strict=True), lambda pair: pair[0]["question"]):
        problem, pairs = Problem("", question, "math"), list(group)
        candidates = [
            Candidate(0, row["reply"], answer=extract_answer(problem, row["reply"])) for row, _ in pairs
        ]
        for candidate, (row, own) in zip(candidates, pairs, strict=True):
            rules = rules_of(problem, candidates if together else [candidate])[candidate]
            replies.append(
                Graded(
                    question,
                    signals_of(problem, replace(candidate, rules=rules, gaps=own), []),
                    row["correct"],
                )
            )
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graded", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.graded.read_text().splitlines()]
    gaps = verdicts(rows, arguments.model, arguments.out)
    alone, together = (graded(rows, gaps, together=together) for together in (False, True))

    scores = {f"verifier: {name}": [reply.signals[name] for reply in alone] for name in VERIFIERS}
    for label, replies in (("one reply alone", alone), ("with agreement", together)):
        scores[f"rules, {label}"] = [sigmoid(Calibration.packaged().logit(r.signals)) for r in replies]
        scores[f"mix, fitted on the other questions, {label}"] = held_out(replies)
        if (shipped := Calibration.packaged(arguments.model)).knows_verifiers:
            scores[f"mix, shipped weights, {label}"] = [sigmoid(shipped.logit(r.signals)) for r in replies]
    right = sum(reply.correct for reply in alone)
    approved = sum(reply.signals["correctness"] > 0 for reply in alone)
    print(f"{len(alone)} replies, {right} right. {approved} judged True.\n")
    print("| Score | AUROC (95% interval) | Brier score |\n|---|---|---|")
    for name, values in scores.items():
        area, low, high = auroc(values, alone)
        brier = sum((value - reply.correct) ** 2 for value, reply in zip(values, alone, strict=True)) / len(
            alone
        )
        print(
            f"| {name} | {area:.2f} ({low:.2f} to {high:.2f}) | {f'{brier:.3f}' if 'mix' in name else ''} |"
        )
    print(f"\nThe base rate alone has a Brier score of {right / len(alone) * (1 - right / len(alone)):.3f}.")


if __name__ == "__main__":
    main()
