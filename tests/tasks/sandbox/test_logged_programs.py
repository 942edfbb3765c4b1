"""Programs that real models wrote give the output that was logged for them."""

import json
import re

import pytest

from lampwright.tasks.sandbox import Limits, Sandbox


def numbers(text):
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", text)]


def the_same(output, logged):
    return output == logged


def as_a_tuple(output, logged):
    """The logging tool wrapped a last line `a, b` in print()."""
    return output == f"({logged.replace(' ', ', ')})"


def with_the_error_shown(output, logged):
    """The log kept what was printed, and hid the exception that followed."""
    return output.startswith(f"{logged}\nTraceback") and output.endswith("name 'N' is not defined")


def up_to_chance(output, logged):
    """An unseeded simulation."""
    return numbers(output) == pytest.approx(numbers(logged), rel=0.05)


def up_to_rounding(output, logged):
    """A numerical root, whose last digits depend on the build of SciPy."""
    return numbers(output) == pytest.approx(numbers(logged), rel=1e-9)


DIFFERENT = {
    "AIME_2020_2024/claude-3-5-sonnet/DynamicCheatsheet_Cumulative/110/2": with_the_error_shown,
    "AIME_2020_2024/claude-3-5-sonnet/DynamicCheatsheet_Cumulative/123/0": up_to_chance,
    "AIME_2025/claude-3-5-sonnet/DynamicCheatsheet_Cumulative/22/0": up_to_chance,
    "MMLU_Pro_Physics/gpt-4o/EmptyCheatsheet/46/0": as_a_tuple,
    "MMLU_Pro_Physics/gpt-4o/EmptyCheatsheet/149/0": as_a_tuple,
    "MMLU_Pro_Physics/gpt-4o/EmptyCheatsheet/223/1": up_to_rounding,
}


@pytest.mark.slow
def test_programs_give_their_logged_output(shared):
    sandbox = Sandbox(limits=Limits(seconds=120))
    if not sandbox.available:
        pytest.skip("programs cannot be confined on this machine")
    rows = [json.loads(line) for line in shared("data/programs.jsonl").read_text().splitlines()]
    succeeded = [row for row in rows if row["status"] == "ok"]
    assert len(succeeded) == 173
    for row in succeeded:
        output, logged = sandbox.run(row["code"]).output.strip(), row["logged_output"].strip()
        assert DIFFERENT.get(row["id"], the_same)(output, logged), (row["id"], output, logged)
