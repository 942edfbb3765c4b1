"""How soon the vote stops answering alone when two labels swap meanings halfway through a stream.

    python benchmarks/drift.py TRAIN.jsonl STREAM.jsonl --config TASK.toml --swap LABEL LABEL

The model is simulated: a loopback server that always gives the label which is right at the time. As a
verifier, it approves of everything.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lampwright import Solver
from lampwright.config import read_config

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import FakeServer


def play(solver, rows, *, corrects):
    """Yields each row with its result. With `corrects`, every wrong answer gets feedback."""
    for row in rows:
        result = solver.solve(row["question"], target=row["answer"])
        if corrects and not result.correct:
            solver.feedback(result, answer=row["answer"])
        yield row, result


def describe(played, swapped):
    half = len(played) // 2
    for name, part in (("before", played[:half]), ("after", played[half:])):
        alone = [result.model_calls == 0 for row, result in part if row["answer"] not in swapped]
        print(f"  Other labels {name} the swap: {sum(alone)} of {len(alone)} alone")
    marks = "".join(mark(result) for row, result in played[half:] if row["answer"] in swapped)
    print(f"  The two, after it (. right, ? wrong and marked for review, x wrong and not marked): {marks}")
    alone = [result.model_calls == 0 for row, result in played[half:] if row["answer"] in swapped]
    print(f"  The two, after it: {sum(alone)} of {len(alone)} alone")


def mark(result):
    return "." if result.correct else "?" if result.needs_review else "x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("stream", type=Path)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--swap", nargs=2, required=True)
    arguments = parser.parse_args()
    swapped = dict(zip(arguments.swap, reversed(arguments.swap), strict=True))
    rows = [json.loads(line) for line in arguments.stream.read_text().splitlines()]
    for row in rows[len(rows) // 2 :]:
        row["answer"] = swapped.get(row["answer"], row["answer"])
    truth = {row["question"]: row["answer"] for row in rows}
    with (
        FakeServer(lambda body: truth.get(body["messages"][-1]["content"], "True")) as server,
        TemporaryDirectory() as folder,
    ):
        settings = read_config(arguments.config) | {"model": server.model, "base_url": server.url}
        with Solver(memory=(taught := Path(folder, "taught.db")), **settings) as solver:
            solver.learn(arguments.train)
        for corrects, audit_share in ((True, 0.05), (False, 0.05), (False, 0.25)):
            print(f"{'With' if corrects else 'Without'} corrections, and {audit_share:.0%} audited")
            memory = shutil.copy(taught, Path(folder, f"{corrects}-{audit_share}.db"))
            with Solver(memory=memory, audit_share=audit_share, **settings) as solver:
                describe(list(play(solver, rows, corrects=corrects)), swapped)


if __name__ == "__main__":
    main()
