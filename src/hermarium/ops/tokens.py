"""The owner's token, and limited ones for readers and for machines that push."""

import os
import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from hermarium import disk
from hermarium.codec import loads, plain, to_bytes
from hermarium.errors import BadRequest, NotFound
from hermarium.history.sessions import moment
from hermarium.settings import stored_once
from hermarium.vault import OWNER, Scope, Vault
from hermarium.vault.owner.tokens import add_token, hashed, scope_of_token, stored_tokens
from hermarium.vault.queries.bots import all_bots, find_bot

_EARLIER_TOKEN = "token.sha256"


class Token(Struct):
    name: str
    pushes: bool
    bots: list[str]
    machine: str | None  # A pusher's, once it is known.
    created_at: datetime


def new_secret() -> str:
    return f"hmr_{secrets.token_hex(24)}"


def owner_token(vault: Vault) -> str:
    return os.environ.get("HERMARIUM_TOKEN", "").strip() or stored_token(vault)


def stored_token(vault: Vault) -> str:
    return stored_once(vault.folder / "token", new_secret)


def leave_token_hash(vault: Vault, backup: Path) -> None:
    """The owner's token then opens the backup, although it can't be read from it."""
    disk.write_durably(backup / _EARLIER_TOKEN, hashed(stored_token(vault)).encode())


def authenticate(vault: Vault, owners: str, presented: str) -> Scope | None:
    earlier = vault.folder / _EARLIER_TOKEN
    if secrets.compare_digest(to_bytes(presented), to_bytes(owners)):
        return OWNER
    if earlier.exists() and owners == stored_token(vault) and earlier.read_text(encoding="ascii") == hashed(presented):
        return OWNER
    return scope_of_token(vault, presented)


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
    with vault.read(OWNER) as view:
        bots = all_bots(view)
    return [
        Token(
            row.name,
            row.pushes,
            [bot.id for bot in bots if bot.row_id in loads(row.bots) or bot.machine == row.machine],
            row.machine,
            moment(row.created_at),
        )
        for row in stored_tokens(vault)
    ]
