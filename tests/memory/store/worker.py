"""What the durability tests run in other processes: `python worker.py JOB FOLDER [ARGUMENT]`."""

import itertools
import os
import resource
import signal
import sys
import time
import traceback
from functools import cache
from pathlib import Path

from helpers import HashedEmbedder, add, episode, found, note

from lampwright.memory.exchange import Selection, export_memory, import_memory
from lampwright.memory.store import Memory
from lampwright.tasks.errors import LampwrightError

IMPORTED_TOGETHER = 25


def open_memory(folder):
    return Memory.open(folder / "memory.db", embedder=HashedEmbedder())


def acknowledge(folder, label):
    with (folder / "acknowledged").open("a") as file:
        file.write(f"{label}\n")


def writing(memory, folder, label):
    with memory.transaction(), memory.change(label, "run") as change:
        first = change.add(note(f"{label} part 1"))
        change.add(note(f"{label} part 2"))
        change.credit(first.id, helped=True)
        change.add_episode(episode(label))
        memory.start_run("run", "out", {})
        memory.save_result("run", first.id, {"label": label})
    acknowledge(folder, label)


def importing(memory, folder, label):
    source = folder / "source.jsonl"
    source.write_text("".join(f'{{"text": "{label} part {n}"}}\n' for n in range(IMPORTED_TOGETHER)))
    import_memory(memory, source)
    acknowledge(folder, label)


def exporting(memory, folder, label):
    export_memory(
        memory, folder / f"export{('.db', '.jsonl', '.md')[hash(label) % 3]}", Selection(episodes=True)
    )


def be_killed(folder):
    """For each line `ACTIVITY STEPS FOLDER`, forks a child that keeps at it, and kills it at the next line.

    The child says when it has taken that many steps.
    """
    for round_, line in enumerate(sys.stdin):
        activity, steps, name = line.split()
        if (child := os.fork()) == 0:
            try:
                opened = cache(open_memory)  # Opening is part of the first step, so it can be killed too.
                for step in itertools.count():
                    if step == int(steps):
                        print("under way", flush=True)
                    memory = opened(folder / name)
                    globals()[activity](memory, folder / name, f"{activity}:{round_}:{step}")
            finally:
                traceback.print_exc()
                print("failed", flush=True)
                os._exit(1)
        sys.stdin.readline()
        os.kill(child, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def share(folder, name):
    """Writes beside another process, and waits until its own search finds all that both wrote."""
    print("ready", flush=True)
    sys.stdin.readline()
    with open_memory(folder) as memory:
        for n in range(40):
            add(memory, f"{name} {n}", f"both {n}")
            found(memory)
        while len(found(memory, limit=999)) < 120:
            time.sleep(0.01)


def run_out_of_space(folder, activity):
    with open_memory(folder) as memory:
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        try:
            if activity == "add":
                add(memory, *(f"new {n} " + "x" * 9000 for n in range(20)))
            else:
                export_memory(memory, folder / activity)
        except LampwrightError as error:
            print(error)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
