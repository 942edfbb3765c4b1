import io
import json

import pytest
import typer

from lampwright import Solver
from lampwright.cli.compare import compare
from lampwright.cli.report import report


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The two commands in this process, so that torch loads once. Gives stdout, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(compare)
    app.command()(report)

    def invoke(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
        capsys.readouterr()
        assert not app(list(map(str, arguments)), standalone_mode=False)
        stdout = capsys.readouterr().out
        return list(map(json.loads, stdout.splitlines())) if "--json" in arguments else stdout

    return invoke


@pytest.fixture(scope="session")
def solved():
    with Solver("countdown-tiny", memory_mode="off") as solver:
        [result] = solver.run("countdown", limit=1)
    return result.model_dump(mode="json")


@pytest.fixture
def results_file(tmp_path, solved):
    """Writes a real result once for each row, with that row's fields changed."""

    def write(name, rows, **settings):
        run = solved["run"] | {"settings": solved["run"]["settings"] | settings}
        records = [
            solved | {"id": str(at), "position": at, "question": f"Question {at}", "run": run} | row
            for at, row in enumerate(rows)
        ]
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return write
