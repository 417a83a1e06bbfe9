"""What an agent can ask for. Each call looks afresh at the connections and at its token."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from hermarium.bridge import connections, reading
from hermarium.bridge.access import Access
from hermarium.bridge.link import Link
from hermarium.bridge.masking import Masker
from hermarium.bridge.sending import Outcome, Sender
from hermarium.bridge.sources import Live
from hermarium.errors import BadRequest, Forbidden, HermariumError, NotFound

if TYPE_CHECKING:
    from hermarium.bridge.scoped_vault import ScopedVault
    from hermarium.bridge.vault_source import VaultSource

_UNCONNECTED = "To send, the user must run `hermarium connect --local` or `hermarium connect URL`."


class BridgeService:
    def __init__(self, access: Access, client: str) -> None:
        self._access, self._client, self._sender = access, client, Sender()

    def conversations(self) -> str:
        link, masker = self._link(), self.masker()
        own = link.notes().conversation if link else None
        if link is None:
            reason = "This token only reads the vault." if self._access.limited_token() else _UNCONNECTED
            return "\n".join([f"Connection: none. {reason}", *self._stored_overview(None, None, masker)])
        heading = f"Connection: {link.connection.name}."
        try:
            live = Live(link.server())
            lines = [f"{heading} Signed in.", *reading.landmarks(live, own, masker)]
            lines += reading.listing("Recent", live.recent(reading.RECENT), masker)
        except HermariumError as trouble:
            try:
                return "\n".join([f"{heading} {trouble}", *self._stored_overview(link, own, masker)])
            except NotFound:
                raise trouble from None
        if self._access.bots:
            with self._vault.read(link) as stored:
                lines += [*_listings(stored, masker), *stored.notes]
        return "\n".join(lines)

    def read(self, conversation: str | None, last: int) -> str:
        """From Hermes if it can tell, and otherwise from the vault, which also has what Hermes has pruned."""
        link, trouble = self._link(), None
        own = link.notes().conversation if link else None
        if link:
            try:
                return "\n".join(reading.transcript(Live(link.server()), conversation, own, last, self.masker()))
            except HermariumError as error:
                trouble = error
        try:
            with self._vault.read(link) as stored:
                lines = reading.transcript(stored, conversation, own, last, self.masker())
        except NotFound as absence:
            raise trouble or absence from None
        if trouble:
            lines.append(f"This is from the vault. {'' if isinstance(trouble, NotFound) else trouble}".strip())
        return "\n".join([*lines, *stored.notes])

    def search(self, query: str) -> str:
        if not query.strip():
            raise BadRequest("Give some words as `query`.")
        with self._vault.read(self._link()) as stored:
            hits = stored.search(query, self.masker())
            return "\n".join(
                [*(hits or [f"Nothing in {', '.join(stored.bots())} matches. Try fewer words."]), *stored.notes]
            )

    def send(self, text: str, conversation: str | None, wait: float, request_id: str | None) -> Outcome:
        if not self._access.may_send(self._client):
            raise Forbidden("This server only reads.")
        if (link := self._link()) is None:
            raise HermariumError(f"Nothing was sent: there is no connection. {_UNCONNECTED}")
        return self._sender.send(link, text, conversation, wait, request_id)

    def confirm(self, outcome: Outcome) -> None:
        """Called once the client is sure to get the outcome. Failing here must not cost it the reply."""
        with suppress(HermariumError, OSError):
            if link := self._link():
                self._sender.confirm(link, outcome)

    def masker(self) -> Masker:
        return Masker(self._access.folder)

    def _link(self) -> Link | None:
        """A connection is the owner's, and sees past any scope, so a limited token has none."""
        access = self._access
        connection = None if access.limited_token() else connections.choose(access.folder, access.connection)
        return Link(access.folder, connection, access.agent(self._client)) if connection else None

    def _stored_overview(self, link: Link | None, own: str | None, masker: Masker) -> list[str]:
        with self._vault.read(link) as stored:
            return [*reading.landmarks(stored, own, masker), *_listings(stored, masker), *stored.notes]

    @cached_property
    def _vault(self) -> "ScopedVault":
        from hermarium.bridge.scoped_vault import ScopedVault  # Slow to import, and a send needs no vault.

        return ScopedVault(self._access)


def _listings(stored: "VaultSource", masker: Masker) -> list[str]:
    return [
        line
        for bot, bot_id in stored.bots().items()
        for line in reading.listing(
            f"Recent in the vault, of {bot}", stored.recent(reading.RECENT, None, bot_id), masker
        )
    ]
