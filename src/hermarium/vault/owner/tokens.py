"""Tokens with limited rights. Only their hashes are stored."""

import hashlib
import time
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import delete, insert, select, update

from hermarium.codec import dumps, loads, to_bytes
from hermarium.errors import BadRequest, Forbidden, NotFound
from hermarium.vault import Scope, Transaction, Vault
from hermarium.vault.schema import devices, senders, tokens, uploads


def add_token(vault: Vault, name: str, secret: str, bot_ids: Sequence[int] | None, machine: str | None) -> None:
    """A reader of those bots or, with None, a pusher: for that machine, or for the first new one to use it."""
    with vault.write() as transaction:
        if transaction.execute(select(tokens).where(tokens.c.name == name)).first():
            raise BadRequest(f"There is a token named {name!r} already. Revoke it, or choose another name.")
        rights = {"pushes": bot_ids is None, "bots": dumps(bot_ids or []), "machine": machine}
        transaction.execute(insert(tokens).values(name=name, sha256=hashed(secret), created_at=time.time(), **rights))


def remove_token(vault: Vault, name: str) -> None:
    with vault.write() as transaction:
        granted = select(tokens.c.sha256).where(tokens.c.name == name)
        removed = transaction.execute(
            delete(devices).where((devices.c.name == name) | devices.c.granted_by.in_(granted))
        )
        if not (removed.rowcount + transaction.execute(delete(tokens).where(tokens.c.name == name)).rowcount):
            raise NotFound(f"There is no token or device named {name!r}.")
        uploaded = transaction.execute(delete(uploads).where(uploads.c.token == name).returning(uploads.c.sha256))
        transaction.leave_to_sweep(uploaded.scalars().all())


def stored_tokens(vault: Vault) -> Sequence[Any]:
    with vault.reporting_failures(), vault.backend.reading() as connection:
        return connection.execute(select(tokens).order_by(tokens.c.name)).all()


def token_with_hash(vault: Vault, sha256: str) -> tuple[str, Scope] | None:
    """Its name and its rights."""
    with vault.reporting_failures(), vault.backend.reading() as connection:
        token = connection.execute(select(tokens).where(tokens.c.sha256 == sha256)).first()
    if token is None:
        return None
    return token.name, Scope(frozenset(loads(token.bots)), pusher=token.name if token.pushes else None)


def scope_of_token(vault: Vault, secret: str) -> Scope | None:
    found = token_with_hash(vault, hashed(secret))
    return found[1] if found else None


def add_device(vault: Vault, name: str, secret: str, granted_by: str, label: str) -> None:
    with vault.write() as transaction:
        values = {"name": name, "sha256": hashed(secret), "granted_by": granted_by, "label": label}
        transaction.execute(insert(devices).values(created_at=time.time(), **values))


def stored_devices(vault: Vault, sha256: str | None = None) -> Sequence[Any]:
    """All of them, oldest first, or the one with that hash."""
    query = select(devices).order_by(devices.c.created_at)
    with vault.reporting_failures(), vault.backend.reading() as connection:
        return connection.execute(query.where(devices.c.sha256 == sha256) if sha256 else query).all()


def claim_machine(transaction: Transaction, scope: Scope, machine: str, proven: Collection[str] = ()) -> None:
    """A pusher's first push ties it to a machine that no other token has. Only the owner may write as any.

    `proven` are the machines whose sessions the pusher has shown that it holds.
    """
    scope.require_writer()
    if scope.owner:
        return
    pushers = {row.name: row.machine for row in transaction.execute(select(tokens).where(tokens.c.pushes))}
    if pushers.get(scope.pusher) == machine:
        return
    tied = pushers.get(scope.pusher)
    known = (
        machine in pushers.values() or transaction.execute(select(senders).where(senders.c.machine == machine)).first()
    )
    if scope.pusher not in pushers or (tied and tied not in proven) or (known and machine not in proven):
        raise Forbidden(
            "This token belongs to another machine. Make one for this machine on the server: "
            f"`hermarium token create NAME {f'--machine {machine}' if known else '--push'}`."
        )
    transaction.execute(update(tokens).where(tokens.c.name == scope.pusher).values(machine=machine))


def hashed(secret: str) -> str:
    return hashlib.sha256(to_bytes(secret)).hexdigest()  # Secrets are random, so a slow hash would add nothing.
