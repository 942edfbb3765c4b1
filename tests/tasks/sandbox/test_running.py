from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.waiting import PATIENCE

from lampwright.tasks.errors import LampwrightError
from lampwright.tasks.sandbox import Execution, Limits, Sandbox, split_at_program
from lampwright.tasks.sandbox.confinement import unconfined, with_bubblewrap


@pytest.fixture(scope="module")
def sandbox():
    return limited(seconds=PATIENCE)


def limited(**limits):
    return Sandbox(allow_unconfined=True, limits=Limits(**limits))


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("print(eval('6 * 7'))", "42\n"),
        ("x = '1 + 2 = 3'\nx", "1 + 2 = 3\n"),
        ("a, b = 1, 2\na, b  # both", "(1, 2)\n"),
        ("(1 +\n 2)", "3\n"),
        ("for i in range(2):\n    i", ""),
        ("None", ""),
        ("", ""),
        ("if __name__ == '__main__':\n    print('π ≈ 3')", "π ≈ 3\n"),
        ("print(1)\nexit()\nprint(2)", "1\n"),
        ("len(str(10 ** 5000))", "5001\n"),
        ("import warnings\nwarnings.warn('noise')\n1", "1\n"),
        ("import sys\nsys.stdout.buffer.write(b'\\xff')\nNone", "\ufffd"),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: 'int'\nP(1)", "P(x=1)\n"),
        ("import threading\nthreading.Thread(target=print, args=[1]).start()", "1\n"),
        ("import os\nopen('f', 'w').write('kept')\nos.rename('f', 'g')\nopen('g').read()", "kept\n"),
    ],
)
def test_a_program_shows_what_it_prints_and_its_last_value(sandbox, code, output):
    assert sandbox.run(code) == Execution(output, "ok")


def test_the_numerical_libraries_work_within_the_memory_limit(sandbox):
    code = """
import numpy, sympy
from scipy.optimize import brentq
print(numpy.linalg.det(numpy.eye(200)), sympy.factorint(12), round(brentq(lambda x: x * x - 4, 0, 3)))
"""
    assert sandbox.run(code) == Execution("1.0 {2: 2, 3: 1} 2\n", "ok")


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("print('before')\n1 / 0", 'before\nTraceback (most recent call last):\n  File "<program>", line 2'),
        ("def f(:", "SyntaxError"),
        ("x = '\0'", "null bytes"),
        ("def f(): f()\nf()", "RecursionError"),
        ("import json\njson.loads('{')", "JSONDecodeError"),
        ("from json import nothing", "cannot import name 'nothing'"),
        ("import os\nraise OSError(os.getcwd())", "OSError: <scratch>"),
        ("input()", "EOFError"),
        ("raise SystemExit(86)", "SystemExit: 86"),
        ("import ctypes\nctypes.string_at(0)", "crashed"),
    ],
)
def test_an_error_is_short_and_names_no_folder_of_this_machine(sandbox, code, shown):
    execution = sandbox.run(code)
    assert execution.status == "error"
    assert shown in execution.output
    assert len(execution.output.splitlines()) < 10
    assert not any(f"{mark}/" in execution.output.replace(" / ", "") for mark in " \"'(")


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time\ntime.sleep(600)",
        "import os\nos.close(1)\nos.close(2)\nwhile True: pass",
    ],
)
def test_a_program_is_stopped_at_its_time_limit(code):
    assert limited(seconds=0.3).run(code) == Execution("Stopped: the program ran for over 0.3 s.", "timeout")


def test_a_program_is_stopped_at_its_memory_limit(sandbox):
    execution = sandbox.run("print('so far')\nbytearray(2 * 10**9)")
    assert execution.status == "memory"
    assert execution.output.startswith("so far\nStopped")


def test_a_program_is_stopped_at_its_output_limit(sandbox):
    execution = sandbox.run("while True: print('x' * 9999)")
    assert execution.status == "output-limit"
    assert 10**6 <= len(execution.output) < 10**6 + 100


def test_runs_share_nothing_and_repeat_exactly_from_many_threads(sandbox):
    code = "import os\nprint(os.listdir(), hash('a'))\nopen('left', 'w')\n{}"
    with ThreadPoolExecutor(4) as pool:
        outputs = [each.output.split() for each in pool.map(sandbox.run, map(code.format, range(8)))]
    assert outputs == [["[]", outputs[0][1], str(number)] for number in range(8)]


def test_the_scratch_folder_is_removed(sandbox):
    folder = sandbox.run("import os\nos.makedirs('a/b')\nos.getcwd()[::-1]").output.strip()[::-1]
    assert "lampwright-" in folder
    assert not Path(folder).exists()


def test_without_confinement_programs_run_only_after_the_opt_in():
    refusing = Sandbox(confinements={})
    assert (refusing.confinement, refusing.available) == (None, False)
    with pytest.raises(LampwrightError, match="cannot be confined"):
        refusing.run("1")
    willing = Sandbox(allow_unconfined=True, confinements={})
    assert (willing.confinement, willing.available, willing.run("1").output) == (None, True, "1\n")


def test_a_confinement_that_confines_nothing_is_not_believed():
    assert Sandbox(confinements={"in name only": unconfined}).confinement is None


def test_a_confinement_that_cannot_start_is_passed_over_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert Sandbox(confinements={"missing": with_bubblewrap}).confinement is None
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        ("Try:\n```python\nprint(1)\n```\nDone", "print(1)"),
        ("Try `x`: ```py\r\nx = 1\r\nx\r\n```", "x = 1\nx"),
        ("1. Run\n   ```Python\n   if x:\n       y\n   ```", "if x:\n    y"),
        ("```\n1 ? 2 = 3\n```\n```python\na\n```\n```python\nb\n```", "a"),
        ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
        ("```python\n\n```\n```python3\nb\n``` EXECUTE", "b"),
        ("<think>\n```python\ndraft\n```\n</think>\n```python\nb\n```", "b"),
        ("<think>\n```python\ndraft\n```\n", None),
        ("```python\nprint(1", None),
        ("```\nprint(1)\n```", None),
        ("```bash\nls\n```", None),
        ("The answer is 4.", None),
    ],
)
def test_the_first_closed_python_block_is_the_program(reply, program):
    assert split_at_program(reply)[0] == program
