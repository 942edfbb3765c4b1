"""How stored/ and expected/ were made. They hold for good, so never record them with a later release.

PYTHONPATH=CHECKOUT_OF_75ef4ad:tests python tests/released/record_release.py
"""

import gzip
import os
import re
import shutil
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from released import program, recordings, stored
from released import scripted as s
from released.commands import options_of
from released.seeded import write_problems
from support.fake_server import FakeServer

AWKWARD_NOTE = "Keep ``` fences, <b>tags</b>, 3 × 4 ≥ π and\n\n## a heading\n- evidence: user\nas they are."


def expect(name, lines):
    recordings.write(recordings.EXPECTED / f"{name}.jsonl", lines)


def record_memory(command):
    """Every kind of entry and of change."""
    write_problems(Path("taught.jsonl"), [s.APPLES, s.PEARS, s.SIGNS, s.MORE_SIGNS, *s.BOXES[:4], s.REFUSED])
    served = f"{stored.SERVED} --solver direct --memory memory.db"
    command(f"run taught.jsonl {served} --learn-from-key --out results.jsonl")
    command(served, stdin=f"{s.TRAIN.question}\n/answer 45\n")
    for note in (AWKWARD_NOTE, "Mind the units.", "Guess."):
        [*_, last] = command("memory add - --json --memory memory.db", stdin=note).records
    command(f"memory edit {last['id'] - 1} - --memory memory.db", stdin="Convert minutes to hours first.")
    command(f"memory remove {last['id']} --memory memory.db")
    command("memory remove 1 --memory memory.db")
    command("memory undo --memory memory.db")
    for name in stored.EXPORTS:
        command(f"memory export {name} --memory memory.db")
    expect("memory", stored.read_memory("memory.db"))
    [report] = command("report results.jsonl --json").records
    expect("report", [report | {"settings": recordings.ANYTHING}])


def record_unfinished(command):
    write_problems(Path("stream.jsonl"), stored.STREAM)
    fields = ("id", "position", "reply", "answer", "correct", "status", "model_calls", "recalled", "learned")
    for name, line in stored.UNFINISHED.items():
        command(re.sub(r"(--out|--memory) ", r"\1 scrap/", line))
        results = recordings.read(Path(f"scrap/{name}.jsonl"))
        entries = command(f"memory list --json --memory scrap/{name}.db").records
        expect(
            f"unbroken-{name}", [*({field: each[field] for field in fields} for each in results), *entries]
        )
        command(f"{line} --limit 6")
        lines = (file := Path(f"{name}.jsonl")).read_bytes().splitlines(keepends=True)
        file.write_bytes(b"".join(lines[:4]) + lines[4][:150])
    command(f"{stored.COMPARISON} --limit 2")


def store(places):
    for file in Path().rglob("[!.]*.*"):
        if file.parts[0] in ("home", "scrap", "taught.jsonl", "stream.jsonl") or file.suffix in (
            ".db-wal",
            ".db-shm",
        ):
            continue
        stored.relocate(file, places)
        (target := stored.STORED / file).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".db":
            target.with_suffix(".db.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
        else:
            shutil.copy(file, target)


with tempfile.TemporaryDirectory() as scratch, FakeServer(s.reply_to) as server:
    os.environ["LAMPWRIGHT_CACHE"] = scratch
    recordings.EXPECTED.mkdir(exist_ok=True)
    with chdir(tempfile.mkdtemp(dir=scratch)):
        Path("scrap").mkdir()
        os.environ["LAMPWRIGHT_HOME"] = str(Path("home").resolve())
        record_memory(partial(stored.command, url=server.url))
        record_unfinished(partial(stored.command, url=server.url))
        store({str(Path.cwd()): stored.FOLDER, server.url: stored.URL})
    with chdir(tempfile.mkdtemp(dir=scratch)):
        os.environ["LAMPWRIGHT_HOME"] = str(Path("home").resolve())
        steps = program.run_script(server.url)
        expect("program", [step | {"printed": list(map(program.outline, step["printed"]))} for step in steps])
    expect("options", list(options_of()))
