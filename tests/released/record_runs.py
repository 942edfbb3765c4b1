"""Records the seeded runs again, after a change that alters them on purpose. Review the diff.

PYTHONPATH=.:tests python tests/released/record_runs.py [CASE...]
"""

import os
import sys
import tempfile
from pathlib import Path

from released import recordings, seeded

with tempfile.TemporaryDirectory() as scratch:
    os.environ["LAMPWRIGHT_HOME"] = os.environ["LAMPWRIGHT_CACHE"] = scratch
    seeded.make_models(models := Path(scratch))
    for name in sys.argv[1:] or seeded.CASES:
        lines, requests = seeded.run(seeded.CASES[name], models, Path(tempfile.mkdtemp(dir=scratch)))
        if requests:
            lines.append({"requests": " ".join(sorted(map(seeded.digest, requests)))})
        recordings.write(seeded.RECORDINGS / f"{name}.jsonl", lines)
