"""The standing baseline: show the model its nearest training examples, and take its one reply.

python benchmarks/plain_recall.py TRAIN.jsonl TEST.jsonl --config TASK.toml --out replies.jsonl

It uses the product's model, embedder and grader, and nothing of its memory. It continues an unfinished file.
"""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from lampwright import Solver
from lampwright.agent.backbones.base import Conversation, Message, Request
from lampwright.agent.settings import Settings
from lampwright.config import read_config
from lampwright.memory.store import SentenceEmbedder
from lampwright.statistics import Summary
from lampwright.tasks.grading import grade_item
from lampwright.tasks.problem import Item
from lampwright.tasks.sources import open_source

BATCH_SIZE = 20
MAX_TOKENS = 256


def prompts(train: Sequence[Item], test: Sequence[Item], examples: int) -> Iterator[Conversation]:
    """Examples are ranked by the mean of two cosines, and come as earlier turns, the nearest last."""
    known, asked = ([item.problem.own_text for item in items] for items in (train, test))
    embedder, ngrams = SentenceEmbedder(), TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5)).fit(known)
    by_meaning = embedder.embed(asked, as_queries=True) @ embedder.embed(known).T
    by_characters = (ngrams.transform(asked) @ ngrams.transform(known).T).toarray()
    for item, similarity in zip(test, by_meaning + by_characters, strict=True):
        messages = [Message("system", f"{item.problem.shared_text} Reply with the answer and nothing else.")]
        for at in np.argsort(similarity)[-examples:]:
            messages += Message("user", known[at]), Message("assistant", train[at].target or "")
        yield (*messages, Message("user", item.problem.own_text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--examples", type=int, default=6)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    settings = Settings.of(read_config(arguments.config) | {"memory_mode": "off", "concurrency": BATCH_SIZE})
    train = list(open_source(arguments.train, settings.source_options(None)))
    test = list(open_source(arguments.test, settings.source_options(arguments.limit)))
    conversations = list(prompts(train, test, arguments.examples))
    with Solver.of(settings, print) as solver, arguments.out.open("a") as out:
        backbone = solver.agent.runtime.models.backbone
        for start in range(len(arguments.out.read_text().splitlines()), len(test), BATCH_SIZE):
            batch, began = conversations[start : start + BATCH_SIZE], time.perf_counter()
            replies = backbone.generate([Request(messages, MAX_TOKENS) for messages in batch])
            backbone.forget()
            seconds = (time.perf_counter() - began) / len(batch)
            for item, reply in zip(test[start:], replies, strict=False):
                is_right = bool(grade_item(item, reply.text).correct)
                row = {"reply": reply.text, "correct": is_right, "seconds": seconds, **asdict(reply.cost)}
                print(json.dumps(row), file=out, flush=True)
    rows = [json.loads(line) for line in arguments.out.read_text().splitlines()]
    summary = Summary(graded=len(rows), correct=sum(row["correct"] for row in rows))
    print(f"Right: {summary.accuracy}, in {sum(row['seconds'] for row in rows):.0f} s")


if __name__ == "__main__":
    main()
