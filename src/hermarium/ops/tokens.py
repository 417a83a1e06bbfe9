"""The owner's token, and limited ones for readers and for machines that push."""

import os
import secrets

from hermarium.codec import to_bytes
from hermarium.settings import stored_once
from hermarium.vault import OWNER, Scope, Vault
from hermarium.vault.tokens import scope_of_token


def new_secret() -> str:
    return f"hmr_{secrets.token_hex(24)}"


def owner_token(vault: Vault) -> str:
    return os.environ.get("HERMARIUM_TOKEN", "").strip() or stored_once(vault.folder / "token", new_secret)


def authenticate(vault: Vault, owners: str, presented: str) -> Scope | None:
    return OWNER if secrets.compare_digest(to_bytes(presented), to_bytes(owners)) else scope_of_token(vault, presented)
