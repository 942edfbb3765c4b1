"""`lampwright demo`, which is what `make run` shows."""

import re

import pytest
from support.agents import Script
from support.fake_server import FakeServer

from lampwright.demo import STREAM

KEYS = [
    2400 * 1.06**3,
    84 * 0.85 * 1.08,
    5300 * 1.04**9,
    236 * 0.65 * 1.07,
    870 * 1.03**14,
    148 * 0.88 * 1.09,
]


def test_the_streams_keys_are_true():
    assert [key for _, key in STREAM] == [f"{key:.2f}" for key in KEYS]


@pytest.mark.slow
def test_it_shows_a_repair_and_a_curve_and_leaves_the_users_memory_alone(cli, home):
    script = Script(r"\boxed{77.11}")
    with FakeServer(script) as server:
        shown = cli("demo", *server.options).stdout
    assert re.search(
        r"(?s)Reward +0\.00.*Edit +token.*Reward +1\.00.*\(right\)", shown.partition("2. The")[0]
    )
    assert re.findall(r"(right|wrong) +\d+ +█", shown) == ["wrong", "right", *["wrong"] * 4]
    assert STREAM[0][1] not in script.prompts["solve"][0]
    assert not (home / "memory.db").exists()
