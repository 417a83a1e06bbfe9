"""The theme and the token of a Television dashboard. Nothing here runs unless TV_BASE or TV_TOKEN is set."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

lazy import httpx2

from hermarium.errors import NotFound
from hermarium.vault import Scope

STYLESHEETS = ("canonical.css", "canonical/v1/styles.css")  # Its releases differ.
_DEFAULT_BASE = "http://127.0.0.1:32848"
_DEFAULT_TOKEN = "~/.television/state/token"
_PATIENCE = 2.0


class Asset(NamedTuple):
    content: bytes
    media_type: str


def is_configured() -> bool:
    return bool(os.environ.get("TV_BASE") or os.environ.get("TV_TOKEN"))


def token(scope: Scope) -> str:
    _require(scope)
    path = Path(os.environ.get("TV_TOKEN") or _DEFAULT_TOKEN).expanduser()
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError, UnicodeError:
        raise NotFound(f"Television's token can't be read from {path}.") from None


def share_link(scope: Scope) -> str:
    return f"{_base()}/?token={quote(token(scope), safe='')}"


def asset(scope: Scope, path: str) -> Asset | None:
    """None if Television doesn't answer with it."""
    _require(scope)
    if any(step in ("", ".", "..") or "\\" in step for step in path.split("/")):
        return None
    try:
        response = httpx2.get(f"{_base()}/{quote(path)}", timeout=_PATIENCE, trust_env=False)
    except httpx2.HTTPError, httpx2.InvalidURL:
        return None
    media_type = response.headers.get("content-type", "application/octet-stream")
    return Asset(response.content, media_type) if response.status_code == 200 else None


def _base() -> str:
    return (os.environ.get("TV_BASE") or _DEFAULT_BASE).rstrip("/")


def _require(scope: Scope) -> None:
    scope.require_owner()
    if not is_configured():
        raise NotFound("Television is not set up. Set TV_BASE or TV_TOKEN.")
