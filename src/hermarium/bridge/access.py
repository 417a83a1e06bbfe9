"""Who is asking, and what they may do. It decides the tool list, so it loads nothing slow."""

import os
from pathlib import Path

from msgspec import Struct

from hermarium.codec import plain
from hermarium.harnesses.hermes.serve.process import hermes_is_ancestor

_MADE_TOKEN = "hmr_"  # How each token from `hermarium token create` begins.


class Agent(Struct, frozen=True):
    identity: str
    label: str  # As Hermes and its owner see it.


class Access(Struct, frozen=True, kw_only=True):
    """How one MCP server was started."""

    folder: Path
    connection: str | None = None
    bots: tuple[str, ...] = ()
    all_bots: bool = False
    agent_name: str | None = None
    read_only: bool = False

    def agent(self, client: str) -> Agent:
        if self.agent_name:
            return Agent(plain(self.agent_name), _label(self.agent_name))
        folder = Path.cwd()
        return Agent(plain(f"{client} in {folder}"), _label(f"{client} in {folder.name or folder}"))

    def limited_token(self) -> str | None:
        """A revoked token is in no table, so its form is what keeps it from passing as one that the owner chose."""
        token, owners = os.environ.get("HERMARIUM_TOKEN", "").strip(), self.folder / "token"
        if _MADE_TOKEN not in token or (owners.exists() and token == owners.read_text(encoding="utf-8-sig").strip()):
            return None
        return token

    def may_send(self, client: str) -> bool:
        """Hermes may not, or it could keep asking itself."""
        return not (self.read_only or self.limited_token() or "hermes" in client.lower() or hermes_is_ancestor())


def _label(name: str) -> str:
    return " ".join(plain(name).replace("[", "(").replace("]", ")").split())[:70]
