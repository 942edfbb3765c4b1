"""Throughput of `lampwright serve` on countdown-tiny: 32 loopback clients against one.

python benchmarks/serve.py
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from typing import Any

from lampwright.tasks import countdown
from lampwright.tasks.grading import grade
from lampwright.tasks.problem import Problem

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


def ask(url: str, question: str) -> dict[str, Any]:
    """Plain HTTP, so that 32 clients in one process do not become the bottleneck. Nothing is retried."""
    body = {"model": MODEL, "messages": [{"role": "user", "content": question}]}
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(body).encode())
        completion: dict[str, Any] = json.load(connection.getresponse())
    return completion


def ask_all(url: str, questions: Sequence[str], clients: int) -> tuple[float, int]:
    """Each client asks its next question once it has an answer. Gives seconds, and puzzles solved."""
    with ThreadPoolExecutor(clients) as threads:
        started = time.perf_counter()
        completions = list(threads.map(partial(ask, url), questions))
        seconds = time.perf_counter() - started
    return seconds, sum(map(is_solved, questions, completions))


def is_solved(question: str, completion: dict[str, Any]) -> bool:
    """Checked here, so that a reply to another client's question would show."""
    if "error" in completion:
        sys.exit(f"{question!r} was lost: {completion['error']['message']}")
    reply = completion["choices"][0]["message"]["content"]
    is_right = bool(grade(Problem("", question, "countdown"), reply, None).correct)
    if is_right != completion["lampwright"]["correct"]:
        sys.exit(f"{reply!r} is not the reply that the host judged for {question!r}.")
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=384)
    questions = [puzzle.question for puzzle in countdown.draw("test", 0)[: parser.parse_args().problems]]
    rates = []
    with host() as url:
        ask_all(url, questions[:CLIENTS], CLIENTS)
        for clients in (1, CLIENTS):
            seconds, solved = ask_all(url, questions, clients)
            rates.append(len(questions) / seconds)
            print(
                f"{clients:>2} at once: {rates[-1]:.1f} a second, {len(questions)} answered, {solved} solved"
            )
    print(f"Speed-up: {rates[1] / rates[0]:.2f}× (target {TARGET}×)")
    sys.exit(rates[1] / rates[0] < TARGET)


if __name__ == "__main__":
    main()
