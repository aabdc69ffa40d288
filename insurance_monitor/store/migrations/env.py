"""Runs the migrations inside the transaction that `store.database` has opened and locked."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="monitor_migrations")
context.run_migrations()
