"""A kind, a solver and a memory mode that come from a user's own file."""

import runpy
from pathlib import Path
from unittest.mock import patch

from support.agents import Script
from support.fake_server import FakeServer

from lampwright import Solver
from lampwright.agent.solvers import SOLVERS
from lampwright.memory.modes import MODES
from lampwright.tasks.kinds import KINDS

EXAMPLE = Path(__file__).parents[2] / "examples" / "extending.py"


@patch.dict(KINDS)
@patch.dict(SOLVERS)
@patch.dict(MODES)
def test_all_three_run_together():
    runpy.run_path(str(EXAMPLE))
    script = Script(["pmal", "wick", "wick", "kciw", "wick", "lio"])
    own = {"solver": "all-at-once", "memory_mode": "latest", "budget": 4, "concurrency": 1, "batch_size": 1}
    with FakeServer(script) as server, Solver(server.model, base_url=server.url, **own) as solver:
        lamp, wick, oil = solver.run(["Reverse: lamp", "Reverse: wick", "Reverse: oil"])

    assert [(each.task, each.answer, each.status) for each in (lamp, wick, oil)] == [
        ("reversal", answer, "checked") for answer in ("pmal", "kciw", "lio")
    ]
    rounds = [event["event"] for event in wick.trace if event["event"] in ("proposed", "scored")]
    assert rounds == ["proposed", "scored", *["proposed"] * 3, *["scored"] * 3]
    last = script.prompts["solve"][-1]
    assert last.startswith("Reverse: wick\nkciw\nReverse: oil\n\nWrite the word backwards")


def test_the_command_names_every_built_in_one(cli):
    shown = "".join(cli("solve", "--help").stdout.split())
    assert [name for name in (*KINDS, *SOLVERS, *MODES) if name not in shown] == []
