"""How well the confidence tells right answers from wrong ones, and what the verifiers would add to it.

    python benchmarks/confidence.py RESULTS.jsonl... [--verifiers FOLDER]

The results come from `lampwright run --freeze-memory` on problems with keys. With --verifiers, each of the
model's answers is also judged, with and without its recalled examples. Verdicts are kept in the folder.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from saved_replies import SavedReplies
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold

from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.loading import load_backbone
from lampwright.agent.prompts import sheet_text
from lampwright.agent.settings import Settings
from lampwright.calibration import problem_of
from lampwright.memory.logistic import log_odds
from lampwright.memory.recall import Recall
from lampwright.memory.store import Memory
from lampwright.rewards.fitting import Graded, auroc
from lampwright.rewards.verifiers import under_review, verifiers_for
from lampwright.runs.results_file import read_results
from lampwright.statistics import Summary

BATCH = 8


def share(verdicts):
    return Summary(graded=len(verdicts), correct=sum(verdicts)).accuracy


def area(scores, results):
    graded = [Graded(result.question, {}, result.correct) for result in results]
    return "{:.2f} ({:.2f} to {:.2f})".format(*auroc(scores, graded))


def likelihood(result):
    """The baseline. An answer from the memory has no such signal, and counts as the likeliest."""
    scored = [
        e["signals"] for e in result.trace if e["event"] == "scored" and e["candidate"] == result.chosen
    ]
    found = [value for signals in scored for name, value in signals.items() if name.endswith("_likelihood")]
    return found[0] if found else -np.inf if result.origin == "model" else np.inf


def describe(name, results):
    print(f"{name}\n  Right: {share([r.correct for r in results])}")
    print(f"  AUROC: {area([r.confidence or 0 for r in results], results)}")
    print(f"  AUROC of the reply's probability alone: {area(list(map(likelihood, results)), results)}")
    print(f"  Mean confidence: {np.mean([r.confidence or 0 for r in results]):.3f}")
    print(f"  Stand: {share([not r.needs_review for r in results])}")
    print(f"  Right, of those: {share([r.correct for r in results if not r.needs_review])}")
    print(f"  Calls a problem: {np.mean([r.model_calls for r in results]):.2f}")
    print(f"  Origins: {dict(Counter(r.origin for r in results))}")


def gaps(backbone, results, *, with_examples):
    """[results, verifiers]"""
    texts, rows = [], []
    with Memory.open(results[0].run["settings"]["memory"], read_only=True) as memory:
        for result in results:
            shown = sheet_text(Recall(list(map(memory.get, result.recalled)))) * with_examples
            texts.append(f"{shown}\n\n{under_review(problem_of(result).whole_text, result.reply)}".strip())
    questions = verifiers_for(problem_of(results[0])).values()
    for start in range(0, len(texts), BATCH):
        columns = [backbone.judge(texts[start : start + BATCH], question) for question in questions]
        rows += [[judgement.gap for judgement in row] for row in zip(*columns, strict=True)]
        backbone.forget()
    return np.array(rows)


def held_out(features, results):
    """Each answer's score under a logistic regression that was fitted without it, over ten shuffles."""
    correct, scores = np.array([result.correct for result in results]), np.zeros(len(results))
    for fitted, out in RepeatedStratifiedKFold(random_state=0).split(features, correct):
        model = LogisticRegression().fit(features[fitted], correct[fitted])
        scores[out] += model.decision_function(features[out])
    return scores


def describe_verifiers(backbone, results):
    results = [result for result in results if result.origin == "model" and result.answer]
    free = np.array([[log_odds(result.confidence or 0.5)] for result in results])
    print(f"  Of the model's {len(results)} answers, the free signals: {area(free[:, 0], results)}")
    print(f"    refitted as below: {area(held_out(free, results), results)}")
    for with_examples in (False, True):
        judged = gaps(backbone, results, with_examples=with_examples)
        print(
            f"  Verifiers {'with' if with_examples else 'without'} examples: {area(judged.mean(1), results)}"
        )
        print(f"    and the free signals: {area(held_out(np.hstack([free, judged]), results), results)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--verifiers", type=Path)
    arguments = parser.parse_args()
    runs = {path.stem: [r for r in read_results(path) if r.correct is not None] for path in arguments.results}
    pooled, backbone = [result for results in runs.values() for result in results], None
    if arguments.verifiers:
        card = find_model(pooled[0].run["settings"]["model"], None, "auto", print)
        backbone = SavedReplies(load_backbone(card, Settings(), print), arguments.verifiers)
    for name, results in runs.items():
        describe(name, results)
        if backbone:
            describe_verifiers(backbone, results)
    if len(runs) > 1:
        describe("Pooled", pooled)


if __name__ == "__main__":
    main()
