"""The memory's vote on labels, with no language model: how often it is right, and where it is trusted.

lampwright learn TRAIN.csv --config TASK.toml --memory labels.db
python benchmarks/vote.py TEST.csv --config TASK.toml --memory labels.db
"""

import argparse
from pathlib import Path

from lampwright import Solver
from lampwright.agent.settings import Settings
from lampwright.config import read_config
from lampwright.memory.cheatsheets import Finder
from lampwright.memory.records import Evidence
from lampwright.memory.reuse.vote import vote
from lampwright.rewards.trust import trusted_evidence
from lampwright.statistics import Summary
from lampwright.tasks.grading import grade_item
from lampwright.tasks.sources import open_source


def accuracy(verdicts: list[bool]) -> str:
    return Summary(graded=len(verdicts), correct=sum(verdicts)).accuracy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--memory", required=True)
    parser.add_argument("--limit", type=int, default=300)
    arguments = parser.parse_args()
    settings = Settings.of(
        read_config(arguments.config) | {"memory": arguments.memory, "freeze_memory": True}
    )
    trusted, doubted = list[bool](), list[bool]()
    with Solver.of(settings, print) as solver:
        finder = Finder(solver.agent.memory)
        for item in open_source(arguments.problems, solver.agent.asked.source_options(arguments.limit)):
            problem, sheet = finder.find(item.problem, solver.agent.sorter.request)
            cast = vote(sheet, problem, settings.example_floor)
            is_right = cast is not None and bool(grade_item(item, cast.reply).correct)
            is_trusted = trusted_evidence(cast, trust_memory=True) is not Evidence.NONE
            (trusted if is_trusted else doubted).append(is_right)
    print(f"All: {accuracy(trusted + doubted)}\nTrusted: {accuracy(trusted)}\nIn doubt: {accuracy(doubted)}")


if __name__ == "__main__":
    main()
