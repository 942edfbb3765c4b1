"""The puzzles that `countdown-tiny` is measured on are not those that its weights were trained on."""

import runpy
from pathlib import Path

from lampwright.agent.backbones.catalogue import find_model
from lampwright.tasks import countdown

SCRIPT = Path(__file__).parents[3] / "scripts/train_countdown.py"


def test_puzzles_that_are_drawn_were_never_trained_on():
    trained = countdown.solved_puzzles("train")
    stored = find_model("countdown-tiny", None, "cpu", print).config["lampwright"]["training_digest"]
    assert runpy.run_path(SCRIPT)["digest"](trained) == stored, "The weights were trained on another set."
    for split in ("test", "tune"):
        drawn = {countdown.Puzzle(tuple(sorted(p.numbers)), p.target) for p in countdown.draw(split, 3)}
        assert len(drawn) > 1500
        assert not drawn & trained.keys()
