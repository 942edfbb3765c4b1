"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, LargeBinary, Text, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "entries",
        _id(),
        *_required(Boolean, "active"),
        *_required(Integer, "key", index=True),
        *_required(Text, "kind", "evidence"),
        *_required(Integer, "helped", "harmed"),
        *_required(Text, "origin", "text", "cue"),
        *_required(JSON, "data"),
    )
    op.create_index("ix_entries_active_kind", "entries", ["active", "kind"])
    op.create_table(
        "episodes",
        _id(),
        *_required(Boolean, "active"),
        *_required(Integer, "key", index=True),
        *_required(Text, "task", "evidence", "question", "reply"),
        Column("answer", Text),
    )
    op.create_table(
        "vectors",
        _id(),
        *_required(Integer, "key"),
        *_required(Text, "embedder"),
        *_required(LargeBinary, "vector"),
        UniqueConstraint("embedder", "key", name="uq_vectors_embedder_key"),
    )
    op.create_table(
        "signatures",
        Column("signature", Integer, primary_key=True),
        Column("entry_id", Integer, ForeignKey("entries.id"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "changes",
        _id(),
        *_required(Text, "at", "origin"),
        Column("run", Text, index=True),
        *_required(Boolean, "is_undo"),
        Column("undone_by", Integer),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "revisions",
        _id(),
        Column("change_id", Integer, ForeignKey("changes.id"), nullable=False, index=True),
        *_required(Text, "action"),
        Column("entry_id", Integer, ForeignKey("entries.id"), index=True),
        Column("episode_id", Integer, ForeignKey("episodes.id")),
        Column("before", JSON),
        Column("after", JSON),
    )
    op.create_table(
        "runs",
        _id(),
        *_required(Text, "name", "at"),
        *_required(Text, "output", index=True),
        *_required(JSON, "settings"),
        UniqueConstraint("name", name="uq_runs_name"),
    )
    op.create_table(
        "results",
        Column("run", Text, ForeignKey("runs.name"), primary_key=True),
        Column("position", Integer, primary_key=True),
        *_required(JSON, "record"),
    )


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(type_: type[Any], *names: str, index: bool = False) -> list[Column[Any]]:
    return [Column(name, type_, nullable=False, index=index) for name in names]
