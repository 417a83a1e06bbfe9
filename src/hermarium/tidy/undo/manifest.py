"""The list of changes that tidy has made, kept beside their bundles."""

from typing import Literal

import msgspec
from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps
from hermarium.errors import HermariumError
from hermarium.tidy import places
from hermarium.tidy.undo.bundles import Original
from hermarium.vault import Vault

VERSION = 1
# A change is `applying` or `restoring` from before Hermes is touched until the vault and the files agree with Hermes.
State = Literal["applying", "applied", "restoring", "restored"]


class Change(Struct, kw_only=True):
    id: str  # Also the name of its bundle and digest, without their suffixes.
    at: float
    state: State
    bot: str
    database: str
    sources: list[Original]
    merged: str | None = None
    revived: str | None = None  # A change that has neither is a renaming.
    returned: list[str] = []  # The originals that were restored by themselves.
    title: str | None = None
    last_at: float = 0  # When the last of its sources was active.
    parents: dict[str, str] = {}
    purged: bool = False


class _Versioned(Struct):
    version: int


class _Manifest(_Versioned):
    changes: list[Change]


def changes(vault: Vault) -> list[Change]:
    """Oldest first."""
    path = places.archive(vault) / "manifest.json"
    try:
        text = path.read_text(encoding="utf-8-sig")
        if msgspec.json.decode(text, type=_Versioned).version > VERSION:
            raise HermariumError(f"{path} was written by a newer release. Upgrade Hermarium.")
        return msgspec.json.decode(text, type=_Manifest).changes
    except FileNotFoundError:
        return []
    except ValueError as error:
        raise HermariumError(f"{path} is damaged: {error}. Move it away: each bundle restores without it.") from None


def save(vault: Vault, listed: list[Change]) -> None:
    disk.write_durably(places.archive(vault) / "manifest.json", dumps(_Manifest(VERSION, listed)).encode())
