"""Reading, writing and comparing recordings, which are files of JSON lines."""

import json

import pytest

TOLERANCE = {"rel": 5e-3, "abs": 5e-5}
"""Allows for the recordings' four digits, and for another processor's rounding."""


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def write(path, lines):
    rounded = json.loads(json.dumps(lines), parse_float=lambda text: float(f"{float(text):.4g}"))
    path.write_text("".join(json.dumps(line) + "\n" for line in rounded), encoding="utf-8")


def assert_matches(found, recorded, where=""):
    """Everything recorded must be there. Later releases may add fields, so others are passed over."""
    if isinstance(recorded, dict):
        assert isinstance(found, dict), where
        for name, value in recorded.items():
            assert name in found, f"{where} has no {name}: {found}"
            assert_matches(found[name], value, f"{where}.{name}")
    elif isinstance(recorded, list):
        for index, pair in enumerate(zip(found, recorded, strict=False)):
            assert_matches(*pair, f"{where}[{index}]")
        assert len(found) == len(recorded), f"{where} is {found}"
    else:
        assert found == (pytest.approx(recorded, **TOLERANCE) if type(recorded) is float else recorded), where
