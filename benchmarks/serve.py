"""Throughput of `lampwright serve` on countdown-tiny: 32 loopback clients against one.

python benchmarks/serve.py
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import openai

from lampwright.tasks import countdown
from lampwright.tasks.checkers import check_countdown
from lampwright.tasks.problem import Problem, Task

MODEL = "countdown-tiny"
CLIENTS = 32
TARGET = 3.0


@contextmanager
def host() -> Iterator[str]:
    """With one thread, which leaves a core to the clients."""
    options = ["--model", MODEL, "--memory-mode", "off", "--port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "lampwright", "serve", *options],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "LAMPWRIGHT_TOKEN": ""},
    ) as process:
        try:
            assert process.stderr is not None
            announcement = process.stderr.readline()
            if not (url := re.search(r"http://\S+", announcement)):
                sys.exit(f"The host did not start: {announcement}{process.stderr.read()}")
            yield url[0]
        finally:
            process.terminate()


async def ask_all(url: str, questions: Sequence[str], clients: int) -> tuple[float, int]:
    """Each client asks its next question once it has an answer. Gives seconds, and puzzles solved."""
    waiting, solved = iter(questions), []

    async def client() -> None:
        for question in waiting:
            completion = await api.chat.completions.create(
                model=MODEL, messages=[{"role": "user", "content": question}]
            )
            # Checked here, so that a reply to another client's question would show.
            verdict = check_countdown(
                Problem("", question, Task.COUNTDOWN), completion.choices[0].message.content or ""
            )
            if verdict.correct != completion.to_dict()["lampwright"]["correct"]:  # type: ignore[index]
                sys.exit(
                    f"The reply to {question!r} is not the one that the host judged: {completion.to_json()}"
                )
            solved.append(bool(verdict.correct))

    # Without retries, any request that is lost or refused ends the benchmark.
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as api:
        started = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(clients)))
        return time.perf_counter() - started, sum(solved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=384)
    questions = [puzzle.question for puzzle in countdown.draw("test", 0)[: parser.parse_args().problems]]
    rates = []
    with host() as url:
        asyncio.run(ask_all(url, questions[:CLIENTS], CLIENTS))
        for clients in (1, CLIENTS):
            seconds, solved = asyncio.run(ask_all(url, questions, clients))
            rates.append(len(questions) / seconds)
            print(
                f"{clients:>2} at once: {rates[-1]:.1f} a second, {len(questions)} answered, {solved} solved"
            )
    print(f"Speed-up: {rates[1] / rates[0]:.2f}× (target {TARGET}×)")
    sys.exit(rates[1] / rates[0] < TARGET)


if __name__ == "__main__":
    main()
