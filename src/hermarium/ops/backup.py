"""`backup` writes a complete data folder of its own, and `load` fills an empty vault from one."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps
from hermarium.errors import BadRequest
from hermarium.ops.tokens import leave_token_hash
from hermarium.settings import Settings
from hermarium.settings.loading import read_yaml
from hermarium.sync import sync_lock
from hermarium.vault import OWNER, Vault
from hermarium.vault.backends.sqlite import FILE_NAME
from hermarium.vault.queries.changes import bot_rows
from hermarium.vault.storage.blobs import pieces_of
from hermarium.vault.upkeep.copying import copy_blobs, copy_tables, copy_to_folder
from hermarium.vault.upkeep.leftovers import scratch_folder

_NOT_COPIED_AS_FILES = (f"{FILE_NAME}*", "blobs", "drafts", "*.lock", ".draft-*", "scratch", "last-sync", "token")


class Backup(Struct):
    path: str
    blobs: int
    size: int
    lost: list[str]  # Files whose bytes the vault had lost.


class Loaded(Struct):
    bots: int
    blobs: int
    lost: list[str]


def back_up(vault: Vault, destination: Path) -> Backup:
    """The destination appears whole or not at all."""
    destination = destination.resolve()
    if destination.is_relative_to(vault.folder.resolve()):
        raise BadRequest("A backup can't go inside the data folder.")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise BadRequest(f"{destination} exists already. Name a new or empty folder.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(vault, destination.parent, f".{destination.name}-unfinished-") as scratch:
        folder = disk.private_folder(scratch / "vault")
        disk.write_durably(folder / "machine-id", vault.machine.encode())  # No file is taken from beside it.
        # The spool first: what is drained from it meanwhile is then in the database's copy.
        _copy_files(vault.folder, folder, *_NOT_COPIED_AS_FILES)
        leave_token_hash(vault, folder)
        blobs, lost = copy_to_folder(vault, folder)
        if vault.settings.vault.url or vault.settings.vault.blobs:
            settings = read_yaml(vault.folder / "config.yaml") | {"vault": None}
            disk.write_durably(folder / "config.yaml", dumps(settings).encode())
        if destination.exists():
            destination.rmdir()
        disk.publish(folder, destination)
    size = sum(path.stat().st_size for path in destination.rglob("*") if path.is_file())
    return Backup(str(destination), blobs, size, lost)


def load(vault: Vault, backup: Path) -> Loaded:
    """The vault that the settings name gets all that the backup holds, whichever engine it is."""
    if not (backup / FILE_NAME).is_file() or backup.samefile(vault.folder):
        raise BadRequest(f"{backup} is not a backup. `hermarium backup` writes one.")
    with sync_lock(vault), Vault(backup, Settings()) as source:
        if _bots_in(vault):
            remedy = "Name an empty database in `vault.url`" if vault.settings.vault.url else f"Move {FILE_NAME} away"
            raise BadRequest(f"The vault of {vault.folder} has history already. {remedy}, and load before any sync.")
        blobs, lost = copy_blobs(source, vault, named_in=source)
        disk.write_durably(vault.folder / "machine-id", source.machine.encode())  # Or its bots would be another's.
        copy_tables(source, vault)
    return Loaded(_bots_in(vault), blobs, lost)


def _bots_in(vault: Vault) -> int:
    with vault.read(OWNER) as view:
        return len(bot_rows(view))


def _copy_files(source: Path, target: Path, *left_out: str) -> None:
    for path in source.iterdir():
        if any(map(path.match, left_out)):
            continue
        if path.is_dir():
            _copy_files(path, disk.private_folder(target / path.name))
        else:
            with suppress(FileNotFoundError):
                disk.write_durably(target / path.name, pieces_of(path))
