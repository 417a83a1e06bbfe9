"""The owner's token, and limited ones for readers and for machines that push."""

import os
import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from hermarium import disk
from hermarium.codec import loads, plain
from hermarium.errors import BadRequest, HermariumError, NotFound
from hermarium.history.sessions import moment
from hermarium.settings import stored_once
from hermarium.vault import OWNER, Vault
from hermarium.vault.owner.tokens import add_token, hashed, stored_devices, stored_tokens
from hermarium.vault.queries.bots import all_bots, find_bot

_EARLIER_TOKEN = "token.sha256"


class Token(Struct):
    name: str
    pushes: bool
    bots: list[str]
    machine: str | None  # A pusher's, once it is known.
    created_at: datetime
    device: str | None = None  # For a signed-in browser, which one it is.
    signed_in_with: str | None = None  # And the name of the token that signed it in, or `owner`.


def new_secret() -> str:
    return f"hmr_{secrets.token_hex(24)}"


def owner_token(vault: Vault) -> str:
    return _token_from_environment() or stored_token(vault)


def stored_token(vault: Vault) -> str:
    return stored_once(vault.folder / "token", new_secret)


def leave_token_hash(vault: Vault, backup: Path) -> None:
    """The owner's token then opens the backup, although it can't be read from it."""
    disk.write_durably(backup / _EARLIER_TOKEN, hashed(stored_token(vault)).encode())


def owner_hashes(vault: Vault) -> list[str]:
    """Of the owner's token and, in a restored backup, of the one that the backup was made under."""
    earlier, own = vault.folder / _EARLIER_TOKEN, hashed(owner_token(vault))
    return [own, earlier.read_text(encoding="ascii")] if earlier.exists() and not _token_from_environment() else [own]


def change_owner_token(vault: Vault) -> str:
    """The old one stops working at once, and so does every browser that it signed in."""
    if _token_from_environment():
        raise HermariumError(
            "The owner's token is set by HERMARIUM_TOKEN. Change it there, and start the server again."
        )
    disk.write_durably(vault.folder / "token", (secret := new_secret()).encode())
    (vault.folder / _EARLIER_TOKEN).unlink(missing_ok=True)
    return secret


def _token_from_environment() -> str:
    return os.environ.get("HERMARIUM_TOKEN", "").strip()


def create_token(vault: Vault, name: str, bots: Sequence[str], *, pushes: bool, machine: str | None = None) -> str:
    """The secret, which is not stored. `machine` is one that has pushed before, by name or id."""
    if not name.strip() or name != plain(name):
        raise BadRequest("A token needs a name.")
    if bool(bots) == (pushes or bool(machine)):
        raise BadRequest("A token either reads (--bot, once for each) or pushes (--push).")
    with vault.read(OWNER) as view:
        bot_ids = [find_bot(view, bot).row_id for bot in bots]
        machines = {bot.machine for bot in all_bots(view) if machine in (bot.machine, bot.machine_name)} - {
            vault.machine
        }
    if machine and len(machines) != 1:
        raise NotFound(f"{len(machines)} machines are called {machine!r}. A new one needs only --push.")
    secret = new_secret()
    add_token(vault, name, secret, bot_ids or None, machines.pop() if machine else None)
    return secret


def list_tokens(vault: Vault) -> list[Token]:
    """The tokens, and then the browsers that are signed in."""
    with vault.read(OWNER) as view:
        bots = all_bots(view)
    by_hash = {}
    for row in stored_tokens(vault):
        granted = [bot.id for bot in bots if bot.row_id in loads(row.bots) or bot.machine == row.machine]
        by_hash[row.sha256] = Token(row.name, row.pushes, granted, row.machine, moment(row.created_at))
    owner = Token("owner", False, [bot.id for bot in bots], None, moment(0))
    grantors = by_hash | dict.fromkeys(owner_hashes(vault), owner)
    devices = [
        Token(row.name, False, grantor.bots, None, moment(row.created_at), row.label, grantor.name)
        for row in stored_devices(vault)
        if (grantor := grantors.get(row.granted_by))
    ]
    return [*by_hash.values(), *devices]
