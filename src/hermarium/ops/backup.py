"""`backup`: a folder that is a complete data folder of its own."""

import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps
from hermarium.errors import BadRequest
from hermarium.ops.tokens import leave_token_hash
from hermarium.settings import read_yaml
from hermarium.vault import Vault
from hermarium.vault.backends.sqlite import FILE_NAME
from hermarium.vault.storage.blobs import pieces_of
from hermarium.vault.upkeep.copying import copy_vault

_NOT_COPIED_AS_FILES = (f"{FILE_NAME}*", "blobs", "drafts", "*.lock", ".draft-*", "last-sync", "token")


class Backup(Struct):
    path: str
    blobs: int
    size: int


def back_up(vault: Vault, destination: Path) -> Backup:
    """The destination appears whole or not at all."""
    destination = destination.resolve()
    if destination.is_relative_to(vault.folder.resolve()):
        raise BadRequest("A backup can't go inside the data folder.")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise BadRequest(f"{destination} exists already. Name a new or empty folder.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=f".{destination.name}-unfinished-") as scratch:
        folder = disk.private_folder(Path(scratch, "vault"))
        disk.write_durably(folder / "machine-id", vault.machine.encode())  # No file is taken from beside it.
        # The spool first: what is drained from it meanwhile is then in the database's copy.
        _copy_files(vault.folder, folder, *_NOT_COPIED_AS_FILES)
        leave_token_hash(vault, folder)
        blobs = copy_vault(vault, folder)
        if vault.settings.vault.url or vault.settings.vault.blobs:
            settings = read_yaml(vault.folder / "config.yaml") | {"vault": None}
            disk.write_durably(folder / "config.yaml", dumps(settings).encode())
        if destination.exists():
            destination.rmdir()
        disk.publish(folder, destination)
    return Backup(
        str(destination), blobs, sum(path.stat().st_size for path in destination.rglob("*") if path.is_file())
    )


def _copy_files(source: Path, target: Path, *left_out: str) -> None:
    for path in source.iterdir():
        if any(map(path.match, left_out)):
            continue
        if path.is_dir():
            _copy_files(path, disk.private_folder(target / path.name))
        else:
            with suppress(FileNotFoundError):
                disk.write_durably(target / path.name, pieces_of(path))
