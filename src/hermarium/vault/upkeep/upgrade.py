"""Creates a vault, or migrates an older one. Alembic is slow to import, so it is loaded only when behind."""

import uuid
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select
lazy from alembic import command
lazy from alembic.config import Config

from hermarium.errors import HermariumError
from hermarium.vault import schema
from hermarium.vault.backends import Backend


def bring_up_to_date(backend: Backend) -> None:
    with backend.reading() as connection:
        if _revision(connection) == schema.REVISION:
            return
    with backend.writing() as connection:
        backend.claim_schema(connection)
        revision = _revision(connection)
        if revision is None:
            _create(backend, connection)
        elif revision > schema.REVISION:
            raise HermariumError(
                f"This vault has format {revision}, which is newer than {schema.REVISION}. Upgrade Hermarium."
            )
        elif revision < schema.REVISION:
            _migrate(connection)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(schema.version.name, connection.schema_for_object(schema.version)):
        return None
    return str(connection.scalar(select(schema.version.c.version_num)) or "")


def _create(backend: Backend, connection: Connection) -> None:
    schema.metadata.create_all(connection, checkfirst=False)
    backend.create_search(connection)
    connection.execute(insert(schema.head).values(vault=uuid.uuid4().hex, seq=0, next_id=1))
    connection.execute(insert(schema.version).values(version_num=schema.REVISION))


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parents[1] / "migrations").replace("%", "%%"))
    command.upgrade(config, "head")
