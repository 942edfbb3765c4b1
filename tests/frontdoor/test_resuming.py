"""A run that began under other defaults than today's."""

import json
from pathlib import Path

import pytest
from support.models import make_causal

from lampwright import InputError, Solver
from lampwright.agent.backbones import catalogue
from lampwright.reports.streams import read_streams

PUZZLES = ["Make 24 from 2 3 9", "Make 97 from 2 4 6", "Make 95 from 2 4 8"]
SUMS = ["What is 2 + 3?", "What is 4 * 5?"]
FIRST_RELEASE = Path(__file__).parents[1] / "released/stored/without-memory.jsonl"
TINY = {"model": "countdown-tiny", "memory_mode": "off"}


def run(out, count, **settings):
    with Solver(**TINY | settings) as solver:
        return [
            r.model_dump(mode="json", exclude={"seconds", "run"})
            for r in solver.run(PUZZLES[:count], out=out)
        ]


def edit_run(out, change):
    [result] = map(json.loads, out.read_text().splitlines())
    change(result["run"])
    out.write_text(json.dumps(result) + "\n")


def test_every_setting_is_recorded_as_it_was_resolved():
    with Solver(**TINY) as solver:
        recorded = solver.solve(PUZZLES[0]).run
    assert recorded["given"] == ["memory_mode", "model"]
    resolved = {"solver": "lamp", "max_tokens": 12, "context": 20, "precision": "float32", "run_code": False}
    assert resolved.items() <= recorded["settings"].items()
    assert recorded["settings"]["diffusion"]["counts"] == "llada"


def test_it_keeps_its_results_and_continues_under_todays_defaults(tmp_path, caplog):
    def as_an_older_release_wrote_it(recorded):
        recorded["given"] = ["lazy_verifiers", "memory_mode", "model"]
        recorded["settings"]["lazy_verifiers"], recorded["versions"]["lampwright"] = False, "0.1.0"

    out = tmp_path / "out.jsonl"
    begun = run(out, 1, budget=5)
    edit_run(out, as_an_older_release_wrote_it)

    with caplog.at_level("INFO"):
        assert run(out, 3) == begun + run(None, 3)[1:]
    assert "works today: it began under version 0.1.0; budget was 5 and is now 3." in caplog.text
    assert read_streams([out], print)[0].is_mixed


def test_a_run_of_this_release_continues_with_no_such_notice(tmp_path, caplog):
    run(tmp_path / "out.jsonl", 1)
    with caplog.at_level("INFO"):
        assert run(tmp_path / "out.jsonl", 3) == run(None, 3)
    assert "continues" not in caplog.text


@pytest.mark.parametrize("is_first_release", [False, True])
def test_it_keeps_its_model_when_the_default_has_changed(tmp_path, monkeypatch, caplog, is_first_release):
    def run_by_default(model, count, out=None):
        monkeypatch.setattr(catalogue, "CPU_DEFAULTS", (model,) * 3)
        with Solver(device="cpu", memory_mode="off", solver="direct", max_tokens=8) as solver:
            return [(r.reply, r.run["settings"]["model"]) for r in solver.run(SUMS[:count], out=out)]

    def as_the_first_release_wrote_it(recorded):
        first = json.loads(FIRST_RELEASE.read_text().splitlines()[0])["run"]
        recorded["settings"] = {name: recorded["settings"][name] for name in first["settings"]}
        recorded["settings"] |= {"calibration": None, "context": None, "memory": None, "precision": "auto"}
        del recorded["given"]

    monkeypatch.chdir(tmp_path)
    make_causal(tmp_path / "old")
    make_causal(tmp_path / "new", "Qwen2")
    unbroken, out = run_by_default("old", 2), tmp_path / "out.jsonl"
    assert unbroken[1][0] != run_by_default("new", 2)[1][0]
    run_by_default("old", 1, out)
    if is_first_release:
        edit_run(out, as_the_first_release_wrote_it)

    with caplog.at_level("INFO"):
        assert run_by_default("new", 2, out) == unbroken
    assert "continues on the model that it began with, old." in caplog.text


@pytest.mark.parametrize(
    ("then", "now"), [({"budget": 5}, {}), ({}, {"budget": 5}), ({}, {"run_code": True})]
)
def test_a_setting_that_was_or_is_given_must_be_the_same(tmp_path, then, now):
    run(tmp_path / "out.jsonl", 1, **then)
    with pytest.raises(InputError, match=f"other settings: {next(iter(then | now))} was"):
        run(tmp_path / "out.jsonl", 2, **now)


def test_a_results_file_cannot_choose_code_to_run(tmp_path):
    out, checker = tmp_path / "out.jsonl", tmp_path / "check.py"
    checker.write_text("raise SystemExit('I was run')")
    expected = run(None, 2)
    run(out, 1)
    edit_run(out, lambda recorded: recorded["settings"].update(check=f"{checker}:check"))
    assert run(out, 2) == expected
