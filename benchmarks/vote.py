"""The memory's vote on labels, with no language model: how often it is right, and where it answers alone.

lampwright learn TRAIN.csv --config TASK.toml --memory labels.db
python benchmarks/vote.py TEST.csv --config TASK.toml --memory labels.db

Rows that have a `group` are counted by it.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from lampwright import Solver
from lampwright.agent.settings import Settings
from lampwright.config import read_config
from lampwright.memory.cheatsheets import Finder
from lampwright.memory.reuse.source import Query
from lampwright.memory.reuse.vote import vote
from lampwright.statistics import Summary
from lampwright.tasks.grading import grade_item
from lampwright.tasks.sources import open_source


def share(verdicts: list[bool]) -> str:
    return Summary(graded=len(verdicts), correct=sum(verdicts)).accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--memory", required=True)
    parser.add_argument("--limit", type=int)
    arguments = parser.parse_args()
    settings = Settings.of(
        read_config(arguments.config) | {"memory": arguments.memory, "freeze_memory": True}
    )
    groups = defaultdict(list)
    with Solver.of(settings, print) as solver:
        finder = Finder(solver.agent.memory)
        for item in open_source(arguments.problems, solver.agent.asked.source_options(arguments.limit)):
            problem, sheet = finder.find(item.problem, solver.agent.sorter.request)
            cast = vote(Query(problem, sheet, settings.example_floor))
            is_right = cast is not None and bool(grade_item(item, cast.reply).correct)
            is_alone = cast is not None and (cast.confidence or 0) >= settings.target_accuracy
            groups[problem.row.get("group", "all")].append((is_right, is_alone))
    for name, votes in groups.items():
        print(f"{name}\n  Right: {share([right for right, _ in votes])}")
        print(f"  Alone: {share([alone for _, alone in votes])}")
        print(f"  Right, of those: {share([right for right, alone in votes if alone])}")


if __name__ == "__main__":
    main()
