"""A program written against the first release's four names keeps working. This holds for good."""

import logging
from importlib.util import find_spec
from pathlib import Path

import pydantic
import pytest
from released import scripted as s
from released.recordings import assert_matches, read
from released.seeded import CALIBRATION, CHECKER, write_problems

from lampwright import InputError, LampwrightError, Result, Solver

PUZZLE = "Make 24 from 2 3 9"
# Every released setting is in one of these three tables, or in the tests of `ray` and `host`.
DIFFUSION = {
    "model": "countdown-tiny", "device": "cpu", "precision": "float32", "concurrency": 2, "solver": "lamp",
    "budget": 2, "width": 2, "temperature": 0.5, "seed": 7, "batch_size": 2, "memory_mode": "off",
    "lamp": {
        "variant": "paper", "fraction": 0.2, "rate": 0.1, "kl": 0.2, "l2": 0.1, "gate": 0.5, "gain": 0.1,
        "steps": 2, "clip": 1.0, "ranking": "margin", "span": "answer", "window": 1, "keep": "confident",
        "keep_above": 0.8, "temperature": 0.5,
    },
    "diffusion": {
        "counts": "dream", "block": 6, "steps": 6, "score": "margin", "threshold": 0.9, "cache": "prefix",
        "guidance": 0.5, "forbid_eos": True, "end_last": True, "least_temperature": 0.1,
        "order_temperature": 0.1, "top_p": 0.9, "top_k": 20, "stop_early": False,
    },
}  # fmt: skip
SERVED = {
    "curator_model": "fake", "context": 4096, "max_tokens": 100, "prompt": "answer", "weighted": True,
    "reward": "self", "check": CHECKER, "accept": 0.6, "calibration": CALIBRATION, "learn_from_key": True,
    "recall_tokens": 300, "recall_floor": 0.2, "example_floor": 0.5, "code_turns": 1, "invite_code": False,
    "embedder": "sentence-transformers/all-MiniLM-L6-v2", "allow_unconfined": True,
    "particles": {"weighting": "softmax", "combine": "last", "resample_below": 0.5, "branching": 3},
    "nabla": {
        "steps": 2, "rate": 0.1, "reward_weight": 2.0, "likelihood_weight": 0.01, "cache_gradients": False,
        "reuse_rollouts": False, "select": False, "skip_above": 0.9, "least_gradient": 0.01,
    },
}  # fmt: skip
CHOICES = {
    "solver": ["lamp", "direct", "best-of-n", "self-consistency", "particle-filter", "beam"],
    "precision": ["auto", "float32", "bfloat16", "int8", "int4"],
    "reward": ["auto", "rules", "checker", "oracle"],
    "prompt": ["steps", "answer"],
    "compile": [True],
    "freeze_memory": [True],
    "lamp.variant": ["corrected", "paper", "appendix-d"],
    "lamp.ranking": ["confidence", "margin"],
    "lamp.span": ["reply", "answer"],
    "lamp.keep": ["nothing", "prefix", "confident"],
    "particles.weighting": ["odds", "softmax", "score"],
    "particles.combine": ["product", "minimum", "last"],
    "diffusion.counts": ["llada", "dream", "mdlm"],
    "diffusion.score": ["probability", "margin", "entropy", "random", "origin"],
    "diffusion.cache": ["none", "prefix", "dual"],
}


def test_solving_one_problem():
    with Solver("countdown-tiny", memory_mode="off") as solver:
        result = solver.solve(PUZZLE, target="24", task="countdown")
        assert solver.solve(PUZZLE).position == 1
    assert isinstance(result, Result)
    assert (result.question, result.task, result.target, result.correct) == (PUZZLE, "countdown", "24", True)
    assert Result.model_validate_json(result.model_dump_json()).answer == result.answer
    assert result.run.keys() >= {"id", "settings", "model_revision", "versions"}
    with pytest.raises(pydantic.ValidationError):
        result.answer = "25"


def test_running_a_file_a_built_in_task_and_any_iterable(server, caplog):
    file = write_problems(Path("words.jsonl"), [s.APPLES, s.REFUSED, s.PEARS])
    solver = Solver(model="fake", base_url=server.url, solver="direct", memory_mode="off")
    results = solver.run(file, out="results.jsonl", limit=2, task="math")
    assert not Path("results.jsonl").exists()  # Nothing is solved until a result is asked for.
    assert [(result.correct, result.status) for result in results] == [(True, "budget"), (None, "error")]
    with caplog.at_level(logging.INFO, "lampwright"):
        assert [result.answer for result in solver.run(str(file), out=Path("results.jsonl"))] == [
            "7",
            None,
            "24",
        ]
    assert "already has 2 results" in caplog.text
    assert len(read(Path("results.jsonl"))) == 3
    assert [result.answer for result in solver.run(iter([s.APPLES.question] * 9), limit=2)] == ["7", "7"]
    solver.close()
    with Solver("countdown-tiny", memory_mode="off") as solver:
        assert [result.question for result in solver.run("countdown", limit=1)] == ["Make 40 from 4 20 5"]


def test_the_errors(server):
    assert issubclass(InputError, LampwrightError)
    for settings in ({"budget": 0}, {"no_such_setting": 1}, {"lamp": {"no_such_setting": 1}}):
        with pytest.raises(InputError):
            Solver("countdown-tiny", **settings)
    with Solver("countdown-tiny", memory_mode="off") as solver:
        for question, task in [(" ", None), ("What is love?", None), (PUZZLE, "no-such-task")]:
            with pytest.raises(InputError):
                solver.solve(question, task=task)


def test_a_checker_gets_the_question_and_the_bare_answer(server):
    Path("mine.py").write_text(
        f"def is_right(asked, given):\n    return (asked, given) == ({s.APPLES.question!r}, '7')\n"
    )
    with Solver("fake", base_url=server.url, check="mine.py:is_right", memory_mode="off") as solver:
        right, wrong = solver.run([s.APPLES.question, s.PEARS.question])
    assert (right.status, right.evidence, right.correct, wrong.correct) == ("checked", "checker", True, False)


def test_every_setting_of_a_diffusion_model_is_taken_and_recorded():
    with Solver(**DIFFUSION) as solver:
        result = solver.solve(PUZZLE)
    assert result.error is None
    assert_matches(result.run["settings"], DIFFUSION)


def test_every_other_setting_is_taken_and_recorded(server, tmp_path):
    settings = SERVED | {
        "base_url": server.url,
        "curator_base_url": server.url,
        "memory": str(tmp_path / "m.db"),
    }
    with Solver("fake", **settings) as solver:
        result = solver.solve(s.PRIMES.question)
    assert result.error is None
    assert_matches(result.run["settings"], settings)


@pytest.mark.parametrize("name", CHOICES)
def test_every_choice_is_taken(name):
    def open_with(value):
        section, _, part = name.partition(".")
        Solver("countdown-tiny", **{section: {part: value} if part else value}).close()

    for value in CHOICES[name]:
        open_with(value)
    with pytest.raises(InputError):
        open_with("never-released")


@pytest.mark.skipif(not find_spec("ray"), reason="needs the extra `ray`")
def test_a_cluster_is_named_without_being_started():
    Solver("countdown-tiny", ray="local", workers=1, memory_mode="off").close()
