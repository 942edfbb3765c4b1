"""Running the programs under examples/ as a user would."""

import subprocess
import sys
from pathlib import Path


def output_of_example(name, *arguments, folder):
    program = Path(__file__).parents[2] / "examples" / name
    done = subprocess.run([sys.executable, program, *arguments], capture_output=True, text=True, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
