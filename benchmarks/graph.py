"""What the graph and the memory add to a problem, apart from the time in the model and in the embedder.

python benchmarks/graph.py [PROBLEMS]
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from lampwright.agent.agent import Agent
from lampwright.agent.settings import Settings
from lampwright.tasks import countdown
from lampwright.tasks.given import make_item

WARM_UP = 10


def clocked(owner: object, method: str, seconds: list[float], column: int) -> None:
    work = getattr(owner, method)

    def timed(*arguments):
        started = time.perf_counter()
        try:
            return work(*arguments)
        finally:
            seconds[column] += time.perf_counter() - started

    setattr(owner, method, timed)


def measure(problems: int, memory_mode: str, folder: str) -> list[tuple[float, ...]]:
    """Each problem's milliseconds in the model, in the embedder, and in all else."""
    chosen = {"model": "countdown-tiny", "solver": "direct", "memory_mode": memory_mode}
    rows, seconds = [], [0.0, 0.0]
    with closing(Agent(Settings.of(chosen | {"memory": Path(folder, "memory.db")}), print)) as agent:
        clocked(agent.runtime.models.backbone, "generate", seconds, 0)
        if agent.settings.mode.uses_memory:
            clocked(agent.memory.embedder, "embed", seconds, 1)
        for position, puzzle in enumerate(countdown.draw("test", 0)[: WARM_UP + problems]):
            seconds[:], started = (0.0, 0.0), time.perf_counter()
            agent.solve([make_item(position, puzzle.question)], position)
            rest = time.perf_counter() - started - sum(seconds)
            rows.append(tuple(1000 * each for each in (*seconds, rest)))
    return rows[WARM_UP:]


def main() -> None:
    problems = int(sys.argv[1]) if sys.argv[1:] else 300
    for memory_mode in ("off", "adaptive"):
        with tempfile.TemporaryDirectory() as folder:
            model, embedder, rest = zip(*measure(problems, memory_mode, folder), strict=True)
        low, median, high = statistics.quantiles(rest)
        print(
            f"Memory {memory_mode}: {median:.1f} ms a problem (quartiles {low:.1f} and {high:.1f}), beside "
            f"{statistics.median(embedder):.1f} embedding and {statistics.median(model):.1f} decoding."
        )


if __name__ == "__main__":
    main()
