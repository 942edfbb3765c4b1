"""How busy a run keeps a server, on a mock that takes 0.2 to 3 s over each request.

    python benchmarks/latency.py [PROBLEMS]

The ideal is the sum of the latencies, divided by the concurrency. The mock adds two numbers, in steps or
in a program as it is asked, and one reply in five is wrong, so that verifiers and further samples run too.
"""

import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.fake_server import FakeServer

from lampwright import Solver
from lampwright.memory.store.embedder import DEFAULT_EMBEDDER, SentenceEmbedder

CONCURRENCY = 16
THINGS = ("pens", "plums", "stamps", "coins", "books", "shells", "nails", "cards")


def problems(count: int, seed: int) -> list[str]:
    draw = random.Random(seed)
    return [
        f"Ana has {draw.randint(10, 999)} {draw.choice(THINGS)} and finds {draw.randint(10, 999)}. Total?"
        for _ in range(count)
    ]


def share_of_ideal(questions: list[str], **settings: object) -> str:
    latencies = []

    def reply(body: dict) -> str:
        draw, asked = (
            random.Random(json.dumps(body["messages"]) + str(body.get("seed"))),
            body["messages"][-1],
        )
        latencies.append(latency := draw.uniform(0.2, 3))
        time.sleep(latency)
        if asked["content"].endswith("True or False."):
            return "True"
        first, second = map(int, re.findall(r"Ana has (\d+) \w+ and finds (\d+)", asked["content"])[-1])
        second += draw.randint(1, 9) * (draw.random() < 0.2)
        if "Python program" in asked["content"]:
            return f"```python\nprint({first} + {second})\n```"
        return f"{first} + {second} = \\boxed{{{first + second}}}"

    with FakeServer(reply) as server, Solver(server.model, base_url=server.url, **settings) as solver:
        started = time.perf_counter()
        errors = sum(result.status == "error" for result in solver.run(questions))
        seconds, ideal = time.perf_counter() - started, sum(latencies) / CONCURRENCY
    return (
        f"{ideal / seconds:.0%} of the ideal: {len(latencies):,} requests in {seconds:.0f} s, {errors} errors"
    )


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    SentenceEmbedder.shared(DEFAULT_EMBEDDER, "auto").embed(["Loading the embedder is not what is measured."])
    with tempfile.TemporaryDirectory() as folder:
        shared = {"memory": Path(folder, "memory.db"), "concurrency": CONCURRENCY}
        print("Defaults:", share_of_ideal(problems(count, 0), **shared), flush=True)
        print("Frozen memory:", share_of_ideal(problems(count, 1), **shared, freeze_memory=True))


if __name__ == "__main__":
    main()
