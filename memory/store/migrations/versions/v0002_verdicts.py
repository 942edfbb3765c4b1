"""Adds the verdicts that the self-reward is refitted to, and what feedback on a result needs."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "verdicts",
        Column("id", Integer, primary_key=True),
        Column("change_id", Integer, ForeignKey("changes.id"), nullable=False),
        Column("model", Text, nullable=False, index=True),
        Column("features", JSON, nullable=False),
        Column("correct", Boolean, nullable=False),
    )
    op.add_column("results", Column("teaching", JSON))
