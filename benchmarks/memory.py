"""How the memory scales: `python benchmarks/memory.py [SIZE ...]`. Exits with 1 if a target is missed.

Embedding is set aside: vectors are random, and as wide as the default embedder's. Each job has a fresh
process, so that its peak memory is its own. Timings that are compared with each other are interleaved.
"""

import json
import multiprocessing
import os
import platform
import random
import resource
import statistics
import sys
import time
import zlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import accumulate, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lampwright.memory.cheatsheets import Finder, SheetRequest
from lampwright.memory.exchange import export_memory, import_memory
from lampwright.memory.records import Draft, Kind
from lampwright.memory.store import Memory, faiss_build
from lampwright.tasks.given import make_item

SIZES = (1_000, 10_000, 100_000)
WIDTH = 384
ROUNDS = 100
NEIGHBOURS = 10
OWN_ENTRIES = 1_000
FORMATS = ("db", "jsonl", "md")


class RandomEmbedder:
    name = "random"

    def __init__(self):
        self._noise = np.random.default_rng(0).standard_normal(1 << 20, np.float32)

    def can_read(self, text):
        return True

    def embed(self, texts, as_queries=False):
        starts = [zlib.crc32(text.encode()) % (len(self._noise) - WIDTH) for text in texts]
        vectors = np.array([self._noise[start : start + WIDTH] for start in starts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def lessons(seed):
    """Sentences with words as unevenly common as in English, so that duplicate detection has work to do."""
    rng = random.Random(seed)
    words = ["".join(letters) for letters in product("bdfklmpr", "aiou", "bdfklmpr", "aiou", "kmpt")]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield " ".join(rng.choices(words, cum_weights=weights, k=20)) + "."


def open_memory(path, read_only=False):
    return Memory.open(path, embedder=RandomEmbedder(), read_only=read_only)


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def transfer(action, path, file):
    """The seconds that an import or export takes, and the process's peak megabytes."""
    with open_memory(path, read_only=action is export_memory) as memory:  # as the commands open it
        elapsed = seconds(action, memory, file)
    return elapsed, peak_megabytes()


def peak_megabytes():
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, ru_maxrss starts from the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def first_recall(path):
    """Opening is not over until a search has answered, for that loads FAISS and builds the index."""
    with open_memory(path) as memory:
        memory.search("first", NEIGHBOURS)


def learn(memory, text, scope):
    with memory.change("benchmark") as change:
        assert change.add(Draft(kind=Kind.STRATEGY, text=text), scope)


def steady_state(paths):
    """Median milliseconds by name and size. Each recall follows a new entry, as it does in a run."""
    import faiss

    times = defaultdict(list)
    with ExitStack() as stack:
        memories = {size: stack.enter_context(open_memory(path)) for size, path in paths.items()}
        bare = {size: faiss.IndexFlatIP(WIDTH) for size in paths}
        for size, memory in memories.items():
            bare[size].add(memory.embedder.embed([entry.text for entry in memory.entries()]))
            memory.search("warm up", NEIGHBOURS)
        for turn, text in enumerate(islice(lessons(seed=1), ROUNDS)):
            # A search empties the processor's cache, so each size takes its turn to come after one.
            order = sorted(memories, key=lambda size: zlib.crc32(f"{turn} {size}".encode()) % 997)
            for size in order:
                times["learn", size].append(seconds(learn, memories[size], text, 1))
            for size in order:
                query = memories[size].embedder.embed([text])
                times["bare FAISS", size].append(seconds(bare[size].search, query, NEIGHBOURS))
                times["recall", size].append(seconds(memories[size].search, text, NEIGHBOURS))
    return {key: 1000 * statistics.median(samples) for key, samples in times.items()}


def among_others(path):
    """Median milliseconds to find a cheatsheet and recall from it, beside another task's entries."""
    problem, times = make_item(0, "What is 2 + 2?").problem, []
    with open_memory(path) as memory:
        with memory.change("benchmark") as change:
            scope = Finder(memory).find(problem, SheetRequest())[1].register()
            for text in islice(lessons(seed=2), OWN_ENTRIES):
                change.add(Draft(kind=Kind.STRATEGY, text=text), scope)

        def recall(text):
            assert len(Finder(memory).find(problem, SheetRequest())[1].search(text, NEIGHBOURS)) == NEIGHBOURS

        for text in islice(lessons(seed=3), ROUNDS):
            learn(memory, text, scope)
            times.append(seconds(recall, text))
    return 1000 * statistics.median(times)


def in_fresh_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def measure(sizes, folder):
    figures = defaultdict(dict)
    paths = {size: folder / f"memory-{size}.db" for size in sizes}
    for size, path in paths.items():
        source = folder / "source.jsonl"
        with source.open("w") as file:
            print(json.dumps({"kind": "cheatsheet", "scope": 1, "name": "another task"}), file=file)
            for n, text in enumerate(islice(lessons(seed=0), size)):
                kind = ("strategy", "pitfall", "note")[n % 3]
                print(json.dumps({"kind": kind, "text": text, "scope": 1}), file=file)
        jobs = {"import jsonl": (import_memory, path, source)}
        jobs |= {f"export {suffix}": (export_memory, path, folder / f"out.{suffix}") for suffix in FORMATS}
        for name, job in jobs.items():
            figures[f"{name}, s"][size], figures[f"{name}, peak MB"][size] = in_fresh_process(transfer, *job)
        figures["open and first recall, s"][size] = in_fresh_process(seconds, first_recall, path)
        figures["file, MB"][size] = path.stat().st_size / 1e6
    for (name, size), milliseconds in in_fresh_process(steady_state, paths).items():
        figures[f"{name}, ms"][size] = milliseconds
    for size, path in paths.items():
        figures["recall in one cheatsheet, ms"][size] = in_fresh_process(among_others, path)
    return figures


def targets(figures, sizes):
    """Each target as its description, the measured value and the most allowed."""
    small, middle, large = sizes[0], sizes[-2], sizes[-1]
    for size in sizes:
        allowed = 2 * figures["bare FAISS, ms"][size] + 3
        yield f"recall at {size:,} within 2 × bare FAISS + 3 ms", figures["recall, ms"][size], allowed
    yield (
        f"learning, {large:,} over {small:,}",
        figures["learn, ms"][large] / figures["learn, ms"][small],
        1.5,
    )
    yield (
        f"recall in one cheatsheet among {large:,} other entries, ms",
        figures["recall in one cheatsheet, ms"][large],
        figures["recall, ms"][large],
    )
    yield f"opening {large:,}, s", figures["open and first recall, s"][large], 3
    for name in ("import jsonl", *(f"export {suffix}" for suffix in FORMATS)):
        elapsed, peak = figures[f"{name}, s"], figures[f"{name}, peak MB"]
        growth = (elapsed[large] / large) / (elapsed[middle] / middle)
        yield f"{name}, time for each entry, {large:,} over {middle:,}", growth, 1.5
        yield f"{name}, peak memory, {large:,} over {middle:,}", peak[large] / peak[middle], 1.25


def main():
    sizes = sorted(set(map(int, sys.argv[1:]))) or SIZES
    if len(sizes) < 2:
        sys.exit("Give at least two sizes.")
    load = os.getloadavg()[0]
    print(f"{platform.machine()}, {os.cpu_count()} cores, load {load:.1f}; {faiss_build().summary}\n")
    with TemporaryDirectory() as folder:
        figures = measure(sizes, Path(folder))
    print("| entries |", " | ".join(f"{size:,}" for size in sizes), "|\n|---|" + "---:|" * len(sizes))
    for name, by_size in figures.items():
        print(f"| {name} |", " | ".join(f"{by_size[size]:.2f}" for size in sizes), "|")
    print()
    outcomes = list(targets(figures, sizes))
    for name, value, most in outcomes:
        print(f"{'met   ' if value <= most else 'MISSED'} {name}: {value:.2f} (at most {most:.2f})")
    sys.exit(any(value > most for _, value, most in outcomes))


if __name__ == "__main__":
    main()
