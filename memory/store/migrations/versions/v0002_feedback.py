"""Adds the answers that feedback can be given on, and the verdicts that the self-reward is refitted to."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("answers", Column("uid", Text, primary_key=True), Column("record", JSON, nullable=False))
    op.create_table(
        "verdicts",
        Column("id", Integer, primary_key=True),
        Column("change_id", Integer, ForeignKey("changes.id"), nullable=False),
        Column("model", Text, nullable=False, index=True),
        Column("features", JSON, nullable=False),
        Column("correct", Boolean, nullable=False),
    )
