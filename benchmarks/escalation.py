"""How much a stream needs its stronger model, and whether review finds errors sooner than chance does.

python benchmarks/escalation.py PROBLEMS --config TASK.toml [--train FILE] [--local] [--review 100]

The models are simulated from the keys, on loopback. The stronger one is wrong on one problem in twenty, and
the weak one on three in ten, whatever its prompt shows. Neither gives log-probabilities. With --local, the
first model is the real default one. With --review, nothing is escalated.
"""

import argparse
import random
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lampwright import Result, Solver
from lampwright.agent.settings import Settings
from lampwright.config import assign, read_config
from lampwright.review import review_queue
from lampwright.statistics import Summary
from lampwright.tasks.sources import open_source
from lampwright.terminal import out
from lampwright.views.progress import summary_view

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import FakeServer

STRONG, WEAK = 0.05, 0.3


def simulated(keys: Mapping[str, str], error_rate: float) -> Callable[[str], str]:
    """A wrong answer is another problem's key."""
    answers = sorted(set(keys.values()))

    def answer(question: str) -> str:
        draw, key = random.Random(f"{error_rate} {question}"), keys.get(question, "True")
        return draw.choice([each for each in answers if each != key]) if draw.random() < error_rate else key

    return answer


def served(answer: Callable[[str], str], name: str) -> Any:
    return FakeServer(lambda body: answer(body["messages"][-1]["content"]), model=name)


def show_review(results: list[Result], solver: Solver, count: int) -> None:
    errors = sum(not result.correct for result in results)
    found = sum(not result.correct for result in review_queue(results, solver.agent)[:count])
    expected = count * errors / len(results)
    print(f"Of {errors} errors, the first {count} in review have {found}. At random, {expected:.1f} would.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--train", help="Learn this first, and then freeze the memory.")
    parser.add_argument("--local", action="store_true")
    parser.add_argument("--review", type=int)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    values = assign(read_config(arguments.config), arguments.set)
    items = list(open_source(arguments.problems, Settings.of(values).source_options(arguments.limit)))
    keys = {item.problem.own_text: item.target or "" for item in items}
    strong, weak = simulated(keys, STRONG), simulated(keys, WEAK)
    with served(strong, "strong") as stronger, served(weak, "weak") as first, TemporaryDirectory() as folder:
        values |= {"memory": Path(folder, "memory.db"), "curate": False}
        if arguments.train:
            with Solver.of(Settings.of(values), print) as solver:
                solver.learn(arguments.train)
        values |= {} if arguments.local else {"model": first.model, "base_url": first.url}
        if not arguments.review:
            values |= {"curator_model": stronger.model, "curator_base_url": stronger.url, "escalate": True}
        with Solver.of(Settings.of(values | {"freeze_memory": bool(arguments.train)}), print) as solver:
            results = list(solver.run_items(items))
            out.print(summary_view(Summary.of(results)), soft_wrap=True)
            if arguments.review:
                return show_review(results, solver, arguments.review)
    alone = sum(strong(item.problem.own_text) == item.target for item in items)
    print(f"The stronger model alone: {Summary(graded=len(items), correct=alone).accuracy}")
    return None


if __name__ == "__main__":
    main()
