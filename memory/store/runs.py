"""Runs and their results, kept beside the entries so that both commit together."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import insert, select

from lampwright.memory.store.database import Database
from lampwright.memory.store.rows import now, scan
from lampwright.memory.store.schema import results, runs
from lampwright.tasks.errors import LampwrightError


class RunLog:
    """The part of `Memory` that records batches."""

    _db: Database

    def start_run(self, run: str, output: str, settings: Mapping[str, Any]) -> None:
        """Does nothing if the run has been started before."""
        row = {"name": run, "at": now(), "output": output, "settings": dict(settings)}
        with self._db.writing():
            self._db.execute(insert(runs).prefix_with("OR IGNORE"), row)

    def latest_run(self, output: str) -> str | None:
        """Returns the run that was last started with this output."""
        query = select(runs.c.name).where(runs.c.output == output).order_by(runs.c.id.desc())
        return self._db.execute(query.limit(1)).scalar()

    def run_settings(self, run: str) -> dict[str, Any] | None:
        return self._db.execute(select(runs.c.settings).where(runs.c.name == run)).scalar()

    def save_result(self, run: str, position: int, record: Mapping[str, Any]) -> None:
        """Refuses a second result for a position, so that its lesson cannot be learned twice."""
        row = {"run": run, "position": position, "record": dict(record)}
        with self._db.writing():
            if not self._db.execute(insert(results).prefix_with("OR IGNORE"), row).rowcount:
                raise LampwrightError(
                    f"Run {run} already has a result at position {position}. Is another process running it?"
                )

    def results(self, run: str, start: int = 0) -> Iterator[dict[str, Any]]:
        query = select(results).where(results.c.run == run, results.c.position >= start)
        return (row.record for row in scan(self._db, query, results.c.position))
