"""Hermarium's own store: a database and content-addressed blobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from sqlalchemy.exc import DBAPIError

from hermarium import disk
from hermarium.errors import HermariumError, VaultError
from hermarium.settings import Settings, data_folder, machine_id
from hermarium.settings.loading import load_settings
from hermarium.vault.backends import Backend
from hermarium.vault.backends.sqlite import SQLite
from hermarium.vault.scope import OWNER, Scope, View
from hermarium.vault.storage.blobs import Blobs, FolderBlobs
from hermarium.vault.transaction import Transaction
from hermarium.vault.upkeep.upgrade import bring_up_to_date
lazy from hermarium.vault.backends.postgres import Postgres
lazy from hermarium.vault.storage.s3 import S3Blobs

__all__ = ["OWNER", "Scope", "Transaction", "Vault", "VaultError", "View"]


class Vault:
    """The data folder, its settings and the store that they name. Safe to share between threads."""

    def __init__(self, folder: Path | None = None, settings: Settings | None = None) -> None:
        self.folder = disk.private_folder(folder or data_folder())
        self.folder.chmod(0o700)
        self.settings = settings or load_settings(self.folder)
        self.backend = self._backend()
        with self.reporting_failures():
            bring_up_to_date(self.backend)

    def _backend(self) -> Backend:
        if self.settings.vault.url:
            with _needs_extra():
                return Postgres(self.settings.vault.url)

        return SQLite(self.folder)

    @cached_property
    def blobs(self) -> Blobs:
        if self.settings.vault.blobs:
            with _needs_extra():
                return S3Blobs(self.settings.vault, self.folder / "drafts")
        return FolderBlobs(self.folder / "blobs")

    @cached_property
    def machine(self) -> str:
        return machine_id(self.folder)

    @contextmanager
    def read(self, scope: Scope) -> Iterator[View]:
        with self.reporting_failures(), self.backend.reading() as connection:
            yield View(self, scope, connection)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.reporting_failures(), self.backend.writing() as connection:
            yield Transaction(self.backend, connection)

    @contextmanager
    def reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self.backend.failure) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise VaultError(f"The vault failed: {str(cause).splitlines()[0]}") from error

    def close(self) -> None:
        self.backend.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _needs_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise HermariumError(f"`vault` settings need the `postgres` extra: {error.name} is not installed.") from None
