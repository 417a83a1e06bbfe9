"""Alembic's entry point. Migrations run inside the transaction that `upgrade.py` opened."""

from alembic import context

from hermarium.vault import schema

connection = context.config.attributes["connection"]
context.configure(
    connection=connection, render_as_batch=True, version_table_schema=connection.schema_for_object(schema.version)
)
with context.begin_transaction():
    context.run_migrations()
