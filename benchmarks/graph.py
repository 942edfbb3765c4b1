"""What the graph and the memory add to a problem: the time that is not spent in the model.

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


def measure(problems: int, memory_mode: str, folder: str) -> tuple[list[float], list[float]]:
    """Each problem's milliseconds in all, and in the model."""
    chosen = {"model": "countdown-tiny", "solver": "direct", "memory_mode": memory_mode}
    in_all, in_model = [], []
    with closing(Agent(Settings.of(chosen | {"memory": Path(folder, "memory.db")}), print)) as agent:
        generate = agent.models.backbone.generate

        def timed(*arguments):
            started = time.perf_counter()
            generations = generate(*arguments)
            in_model.append(1000 * (time.perf_counter() - started))
            return generations

        agent.models.backbone.generate = timed
        for position, puzzle in enumerate(countdown.draw("test", 0)[: WARM_UP + problems]):
            started = time.perf_counter()
            agent.solve([make_item(position, puzzle.question)], position)
            in_all.append(1000 * (time.perf_counter() - started))
    return in_all[WARM_UP:], in_model[WARM_UP:]


def main() -> None:
    problems = int(sys.argv[1]) if sys.argv[1:] else 300
    for memory_mode in ("off", "adaptive"):
        with tempfile.TemporaryDirectory() as folder:
            in_all, in_model = measure(problems, memory_mode, folder)
        added = [whole - model for whole, model in zip(in_all, in_model, strict=True)]
        low, median, high = statistics.quantiles(added)
        print(
            f"Memory {memory_mode}: {median:.1f} ms a problem (quartiles {low:.1f} and {high:.1f}), "
            f"which is {median / statistics.median(in_model):.2f} of the model's time."
        )


if __name__ == "__main__":
    main()
