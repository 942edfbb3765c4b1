"""How stored/ was made. It holds for good, so never record it with a later release.

PYTHONPATH=CHECKOUT_OF_554e7ca:tests python tests/released/v554e7ca/record.py
"""

import gzip
import os
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from released import recordings, stored
from released import scripted as s
from released.commands import options_of
from released.seeded import write_problems
from released.v554e7ca import files
from support.fake_server import FakeServer

from lampwright import Solver


def record_memory(command, url):
    opened = partial(Solver, "fake", base_url=url, memory="memory.db")
    with opened(**files.ROUTING) as router:
        router.learn(write_problems(Path("tickets.jsonl"), files.TAUGHT_TICKETS))
        routed = router.solve(s.ODD_TICKET.question)
    with opened(batch_size=1) as solver:
        solver.learn(write_problems(Path("boxes.jsonl"), s.BOXES[:4]))
        solver.feedback(solver.solve(s.RENT.question), answer=s.RENT.key, comment=files.COMMENT)
        solver.memory.add(files.PINNED, pin=True)
        miscalculated = solver.solve(s.TRAIN.question)
    Path(files.UNJUDGED).write_text(f"{miscalculated.model_dump_json()}\n{routed.model_dump_json()}\n")
    for name in stored.EXPORTS:
        command(f"memory export {name} --memory memory.db")
    Path("entries.jsonl").write_text(command("memory list --limit 100 --json --memory memory.db").stdout)


def record_unfinished(command):
    write_problems(Path("stream.jsonl"), files.STREAM)
    command(f"{files.UNFINISHED} --limit 6")
    lines = (file := Path("unfinished.jsonl")).read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(lines[:4]) + lines[4][:150])


def store(names, places):
    files.STORED.mkdir(exist_ok=True)
    for file in map(Path, names):
        stored.relocate(file, places)
        data = file.read_bytes()
        assert not any(place.encode() in data for place in places), file
        if file.suffix == ".db":
            (files.STORED / f"{file}.gz").write_bytes(gzip.compress(data, mtime=0))
        else:
            (files.STORED / file).write_bytes(data)


with tempfile.TemporaryDirectory() as scratch, chdir(scratch), FakeServer(s.reply_to) as server:
    os.environ["LAMPWRIGHT_HOME"] = os.environ["LAMPWRIGHT_CACHE"] = str(Path("home").resolve())
    record_memory(partial(stored.command, url=server.url), server.url)
    record_unfinished(partial(stored.command, url=server.url))
    store(
        ["memory.db", "entries.jsonl", files.UNJUDGED, *stored.EXPORTS, "unfinished.db", "unfinished.jsonl"],
        {str(Path.cwd()): stored.FOLDER, server.url: stored.URL},
    )
    recordings.write(files.STORED / "options.jsonl", list(options_of()))
