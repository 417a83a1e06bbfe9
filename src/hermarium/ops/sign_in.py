"""Who a credential stands for, and the credentials that browsers get: each its own, so that each can be ended."""

import re
import secrets
import time
from urllib.parse import parse_qs, urlsplit

from msgspec import Struct

from hermarium.errors import NotFound
from hermarium.ops.tokens import Token, list_tokens, new_secret, owner_hashes
from hermarium.vault import OWNER, Scope, Vault
from hermarium.vault.owner.tokens import add_device, hashed, remove_token, stored_devices, token_with_hash

CODE_MINUTES = 5
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome", "Chrom": "Chrome"}
_BROWSERS |= {"Safari": "Safari"}
_SYSTEMS = {"iPhone": "iPhone", "iPad": "iPad", "Android": "Android", "Windows": "Windows", "Mac": "macOS"}
_SYSTEMS |= {"Linux": "Linux"}


class Identity(Struct, frozen=True):
    scope: Scope
    token_hash: str  # Of the token that gives it its rights.
    name: str | None  # That token's, unless it is the owner's.
    device: str | None = None  # If the credential is a browser's.


class Codes:
    """The codes that sign a phone in. Each works once and briefly, so a photograph of one is worth nothing."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[float, str]] = {}

    def issue(self, identity: Identity) -> str:
        now, code = time.monotonic(), secrets.token_urlsafe(24)
        self._open = {each: held for each, held in self._open.copy().items() if held[0] > now}
        self._open[code] = now + CODE_MINUTES * 60, identity.token_hash
        return code

    def redeem(self, vault: Vault, code: str) -> Identity | None:
        until, token_hash = self._open.pop(code, (0.0, ""))
        return _granted(vault, token_hash) if until > time.monotonic() else None


def authenticate(vault: Vault, secret: str) -> Identity | None:
    if identity := _granted(vault, hashed(secret)):
        return identity
    devices = stored_devices(vault, hashed(secret))
    return _granted(vault, devices[0].granted_by, devices[0].name) if devices else None


def token_in(pasted: str) -> str:
    """People paste a token with space around it, or the whole link that holds it."""
    pasted = pasted.strip()
    return (
        parse_qs(urlsplit(pasted).query).get("token", [pasted])[0]
        if re.match(r"https?://[^\[\]]*$", pasted)
        else pasted
    )


def sign_in_device(vault: Vault, token_hash: str, user_agent: str) -> str:
    """Returns the device's own secret."""
    browser, system = (
        next((name for cue, name in each.items() if cue in user_agent), None) for each in (_BROWSERS, _SYSTEMS)
    )
    secret, label = new_secret(), ", ".join(filter(None, [browser, system])) or "A program"
    add_device(vault, f"device-{secrets.token_hex(4)}", secret, token_hash, label)
    return secret


def devices_seen_by(vault: Vault, identity: Identity) -> list[Token]:
    """The owner sees every browser, and a reader those of its own token."""
    own = {row.name for row in stored_devices(vault) if identity.scope.owner or row.granted_by == identity.token_hash}
    return [token for token in list_tokens(vault) if token.device and token.name in own]


def end_device(vault: Vault, identity: Identity, name: str) -> None:
    if all(device.name != name for device in devices_seen_by(vault, identity)):
        raise NotFound(f"There is no device named {name!r}.")
    remove_token(vault, name)


def _granted(vault: Vault, token_hash: str, device: str | None = None) -> Identity | None:
    if any(secrets.compare_digest(token_hash, each) for each in owner_hashes(vault)):
        return Identity(OWNER, token_hash, None, device)
    found = token_with_hash(vault, token_hash)
    return Identity(found[1], token_hash, found[0], device) if found else None
