"""Runs a query on the library, and compares what it returns with the `rows` of its problem.

The search is told whether each query is right. To have this checker only grade, add `--reward self`.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from lampwright.tasks.sandbox import Sandbox

LIBRARY = Path(__file__).with_name("library.sql").read_text(encoding="utf-8")
PROGRAM = """
import json, sqlite3
database = sqlite3.connect(":memory:")
database.executescript({library!r})
print(json.dumps(database.execute({query!r}).fetchall()))
"""


def check(question: str, answer: str, *, row: dict[str, Any]) -> tuple[bool, str]:
    # A model wrote the query, so it runs in the sandbox, on a database of its own.
    execution = Sandbox().run(PROGRAM.format(library=LIBRARY, query=answer))
    last_line = execution.output.strip().rpartition("\n")[2]
    if execution.status != "ok":
        return False, f"The query failed ({execution.status}). {last_line[:300]}"
    if Counter(map(tuple, json.loads(last_line))) != Counter(map(tuple, row["rows"])):
        return False, f"The query returned {last_line[:300]}, which is not what was asked for."
    return True, ""
