"""The script that Alembic runs to apply migrations."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
