"""Gives every record a scope: the cheatsheet and the definition of the task that it was learned for.

That is worked out from the stored answer or the run behind each change. What cannot be told goes to the
cheatsheet `unsorted`, under the digest that the entry has of its instructions. Nothing stored is rewritten,
apart from the answers, which gain a field.
"""

import hashlib
import json
from collections import defaultdict
from pathlib import PurePath
from typing import Any

from alembic import op
from sqlalchemy import JSON, Column, Connection, Integer, Text

revision = "0003"
down_revision = "0002"

Record = dict[str, Any]

_SHARED = 0
_SPEC = ("instructions", "labels", "multi_label", "ordered", "json_schema", "tolerance", "decimals")


def upgrade() -> None:
    op.create_table(
        "scopes",
        Column("id", Integer, primary_key=True),
        Column("cheatsheet", Text, nullable=False, index=True),
        Column("key", Integer, nullable=False, index=True),
        Column("used", Integer, nullable=False, index=True),
        Column("user", Text, nullable=False),
        Column("servers", JSON(none_as_null=True)),
        Column("definition", JSON, nullable=False),
    )
    for table in ("entries", "episodes", "verdicts"):
        op.add_column(table, Column("scope", Integer, nullable=False, server_default="0"))
    op.add_column("entries", Column("folded_key", Integer, nullable=False, server_default="0"))
    _Sorter(op.get_bind()).sort()
    op.create_index("ix_entries_folded_key", "entries", ["folded_key"])
    op.create_index("ix_entries_scope", "entries", ["scope", "active", "kind"])
    op.create_index("ix_episodes_scope", "episodes", ["scope", "active"])


class _Sorter:
    def __init__(self, connection: Connection) -> None:
        self._sql = connection.exec_driver_sql
        self._scopes: dict[str, int] = {}
        self._runs = {
            name: json.loads(made).get("settings") for name, made in self._all("name, settings", "runs")
        }
        self._changes = {id_: (origin, run) for id_, origin, run in self._all("id, origin, run", "changes")}
        self._definitions: dict[int, Record] = {}
        """By change, where a stored answer shows it."""
        self._conversations: set[int] = set()
        self._kinds: dict[int | None, str] = {}
        self._labels: dict[str | None, set[str]] = defaultdict(set)

    def sort(self) -> None:
        self._sort_answers()
        added = "JOIN revisions r ON r.id = (SELECT min(id) FROM revisions WHERE entry_id = e.id)"
        entries = self._all("e.id, r.change_id, kind, text, cue, data", f"entries e {added}")
        first_added = dict(self._all("episode_id, min(change_id)", "revisions GROUP BY episode_id"))
        episodes = [(id_, first_added.get(id_), task) for id_, task in self._all("id, task", "episodes")]
        self._kinds = {change: task for _, change, task in episodes}
        for _, change, kind, text, cue, data in entries:
            if kind == "example":
                self._kinds.setdefault(change, task := json.loads(data).get("task", "math"))
                if task == "label":
                    self._labels[self._changes[change][1]].add(text.removeprefix(f"{cue}\n\n").strip())
        for id_, change, kind, text, cue, data in entries:
            scope, folded = self._of_entry(change, kind, json.loads(data)), _folded_key(cue or text)
            self._sql("UPDATE entries SET scope = ?, folded_key = ? WHERE id = ?", (scope, folded, id_))
        for id_, change, task in episodes:
            scope = self._scope(self._definition(change, task))
            self._sql("UPDATE episodes SET scope = ? WHERE id = ?", (scope, id_))
        for id_, change in self._all("id, change_id", "verdicts"):
            scope = self._scope(self._definition(change, "math"))
            self._sql("UPDATE verdicts SET scope = ? WHERE id = ?", (scope, id_))

    def _sort_answers(self) -> None:
        feedback = defaultdict(list)
        for change, (origin, _) in self._changes.items():
            feedback[origin.removeprefix("feedback on result ")].append(change)
        for (uid,) in self._all("uid", "answers"):
            answer = json.loads(self._sql("SELECT record FROM answers WHERE uid = ?", (uid,)).scalar_one())
            problem, own = answer["problem"], answer.get("change")
            settings = self._runs.get(self._changes.get(own, ("", None))[1])
            definition = _of_settings(settings or {}, problem["task"], problem.get("spec", {}))
            definition |= {"preamble": problem["preamble"]} if problem.get("preamble") else {}
            # Outside a run, nothing says which checker it was.
            if settings or answer.get("evidence") != "checker":
                self._definitions |= dict.fromkeys([own], definition)
            self._definitions |= dict.fromkeys(feedback[uid], definition)
            self._conversations |= {own, *feedback[uid]} if problem.get("history") else set()
            self._definitions.setdefault(own, {})
            record = json.dumps(answer | {"scope": self._scope(definition)})
            self._sql("UPDATE answers SET record = ? WHERE uid = ?", (record, uid))

    def _of_entry(self, change: int, kind: str, data: Record) -> int:
        digest = data.get("scope") if isinstance(data.get("scope"), str) else ""
        is_general = kind == "note" and "about" not in data
        is_imported_lesson = self._is_import(change) and kind not in ("example", "skill") and not digest
        if is_general or is_imported_lesson:
            return _SHARED
        definition = self._definition(change, data.get("task") or self._kinds.get(change, "math"))
        if not definition or (digest and change in self._conversations):
            return self._scope({"old_digest": digest} if digest else {})
        is_complete = change in self._definitions or digest == _old_digest(definition.get("instructions", ""))
        return self._scope(definition if is_complete or not digest else definition | {"old_digest": digest})

    def _definition(self, change: int | None, task: str) -> Record:
        """Empty if it cannot be told. A change with no answer and no run is from the first release."""
        if change is None or self._is_import(change):
            return {}
        if change in self._definitions:
            return self._definitions[change]
        run = self._changes[change][1]
        settings = self._runs.get(run) or {}
        definition = _of_settings(settings, task, settings)
        if task == "label" and "labels" not in definition:  # They were read from the file.
            labels = sorted(self._labels[run])
            return {} if any(", " in label for label in labels) else definition | {"labels": labels}
        return definition

    def _scope(self, definition: Record) -> int:
        if (text := json.dumps(definition, sort_keys=True)) not in self._scopes:
            name = f"{definition.get('task')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            is_sorted = "task" in definition and "old_digest" not in definition
            key = _key(" ".join(definition.get("instructions", "").split()))
            self._scopes[text] = self._sql(
                "INSERT INTO scopes (cheatsheet, key, used, user, definition) VALUES (?, ?, 0, '', ?)",
                (name if is_sorted else "unsorted", key, text),
            ).lastrowid
        return self._scopes[text]

    def _is_import(self, change: int) -> bool:
        return bool(self._changes[change][0].startswith("import of "))

    def _all(self, columns: str, source: str) -> list[Any]:
        return [tuple(row) for row in self._sql(f"SELECT {columns} FROM {source}")]


def _of_settings(settings: Record, task: str, spec: Record) -> Record:
    named = {"template": settings.get("template"), "checker": PurePath(settings.get("check") or "").name}
    given = {"task": task, **named, **{name: spec.get(name) for name in _SPEC}}
    return {
        name: value for name, value in given.items() if value not in (None, "", []) and value is not False
    }


def _old_digest(instructions: str) -> str:
    words = " ".join(instructions.casefold().split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16] if words else ""


def _folded_key(text: str) -> int:
    return _key(" ".join(text.casefold().split()))


def _key(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
