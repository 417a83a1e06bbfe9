"""How the last push went, for `doctor` and for alerts."""

import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from hermarium import disk
from hermarium.addresses import server_address
from hermarium.codec import dumps, stable_id
from hermarium.model import Problem
from hermarium.vault import Vault

_LATE = 3600.0  # A server that follows `push.url` pushes at least every ten minutes.


class LastPush(Struct):
    url: str
    at: float | None = None  # When a push last reached its end.
    failing_since: float | None = None
    failure: str | None = None
    left: list[Problem] = []  # What that push could not deliver.

    @property
    def trouble(self) -> str | None:
        """Why the server is behind, if it is."""
        if self.left:
            return f"{self.left[0].source}: {self.left[0].message}"
        if time.time() - (self.at or self.failing_since or 0) < _LATE:
            return None
        return self.failure or f"Nothing has been pushed to {self.url} {'in the last hour' if self.at else 'yet'}."


def last_push(vault: Vault) -> LastPush | None:
    """To the server that `push.url` names, if it names one."""
    return _stored(vault, server_address(url)) if (url := vault.settings.push.url) else None


def pushes_by_hand(vault: Vault) -> list[LastPush]:
    """To the other servers that this vault has pushed to."""
    every = (msgspec.json.decode(path.read_bytes(), type=LastPush) for path in vault.folder.glob("last-push/[!.]*"))
    return [each for each in every if each != last_push(vault)]


def note_push(vault: Vault, url: str, *, failure: str | None = None, left: Sequence[Problem] = ()) -> None:
    before, now = _stored(vault, url), time.time()
    after = (
        LastPush(url, before.at, before.failing_since or now, failure) if failure else LastPush(url, now, left=[*left])
    )
    disk.write_durably(vault.folder / "last-push" / stable_id(url), dumps(after).encode())


def _stored(vault: Vault, url: str) -> LastPush:
    path = vault.folder / "last-push" / stable_id(url)
    return msgspec.json.decode(path.read_bytes(), type=LastPush) if path.exists() else LastPush(url)
