"""Makes room in PostgreSQL's index for each chunk's pairs of words. `check --rebuild` fills it for the old chunks."""

from alembic import op

lazy from hermarium.vault.backends.postgres import PAIRS_COLUMN

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    if (connection := op.get_bind()).dialect.name == "postgresql":
        connection.exec_driver_sql(PAIRS_COLUMN)
