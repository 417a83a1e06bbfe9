"""What an agent can ask for. Each call looks afresh at the connections and at its token."""

import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import cached_property

from hermarium.bridge import connections, reading
from hermarium.bridge.access import Access
from hermarium.bridge.link import Link
from hermarium.bridge.masking import Masker
from hermarium.bridge.sending import Outcome, Sender
from hermarium.bridge.sources import Live
from hermarium.errors import BadRequest, Forbidden, HermariumError, NotFound
lazy from hermarium.bridge.excerpts import excerpt
lazy from hermarium.bridge.scoped_vault import ScopedVault
lazy from hermarium.bridge.vault_source import VaultSource

_LONGEST_GOAL = 60
_UNCONNECTED = "To send, the user must run `hermarium connect --local` or `hermarium connect URL`."


class BridgeService:
    def __init__(self, access: Access, client: str) -> None:
        self._access, self._client, self._sender = access, client, Sender()
        self._goal = ""  # The last that the agent gave. It holds until another is given.

    def conversations(self) -> str:
        links, masker = self._links(), self.masker()
        if not links:
            reason = "This token only reads the vault." if self._access.limited_token() else _UNCONNECTED
            return "\n".join([f"Connection: none. {reason}", *self._stored_overview([], None, masker)])
        lines = _for_any(links, lambda link: self._overview(link, masker))
        if self._access.bots or self._access.all_bots:
            with self._vault.read(links) as stored:
                lines += [*_listings(stored, masker), *stored.notes]
        return "\n".join(lines)

    def read(self, conversation: str | None, last: int, excerpt: reading.Excerpt | None = None) -> str:
        """From Hermes if it can tell, and otherwise from the vault, which also has what Hermes has pruned."""
        links, trouble = sorted(self._links(), key=lambda link: link.own_conversation() is None), None
        if excerpt and excerpt.is_given:
            return self._excerpt(links, excerpt, conversation, last)
        for link in links:
            try:
                lines = reading.transcript(
                    Live(link.server()), conversation, link.own_conversation(), last, self.masker()
                )
            except HermariumError as error:
                trouble = trouble or error
            else:
                return "\n".join([f"Connection: {link.connection.name}."] * (len(links) > 1) + lines)
        try:
            with self._vault.read(links) as stored:
                own = links[0].own_conversation() if links else None
                lines = reading.transcript(stored, conversation, own, last, self.masker())
        except NotFound as absence:
            raise trouble or absence from None
        if trouble:
            lines.append(f"This is from the vault. {'' if isinstance(trouble, NotFound) else trouble}".strip())
        return "\n".join([*lines, *stored.notes])

    def search(self, query: str, bot: str | None = None, since: date | None = None, until: date | None = None) -> str:
        if not query.strip():
            raise BadRequest("Give some words as `query`.")
        with self._vault.read(self._links()) as stored:
            hits = stored.search(query, self.masker(), bot, since, until)
            return "\n".join([*(hits or [f"Nothing in {bot or ', '.join(stored.bots())} matches."]), *stored.notes])

    def send(
        self,
        text: str,
        conversation: str | None,
        wait: float,
        request_id: str | None,
        goal: str = "",
        cancelled: threading.Event | None = None,
    ) -> Outcome:
        """Once `cancelled` is set, a message that hasn't gone out yet never does."""
        if not self._access.may_send(self._client):
            raise Forbidden("This server only reads.")
        self._goal = self.masker().line(goal, _LONGEST_GOAL) or self._goal
        match self._links():
            case [link]:
                return self._sender.send(link, text, conversation, wait, request_id, cancelled or threading.Event())
            case []:
                raise HermariumError(f"Nothing was sent: there is no connection. {_UNCONNECTED}")
            case links:
                raise BadRequest(
                    f"Nothing was sent. There are {len(links)} connections: "
                    f"{', '.join(link.connection.name for link in links)}. "
                    "Add `--connection NAME` to `hermarium mcp` in this client's set-up."
                )

    def confirm(self, outcome: Outcome) -> None:
        """Called once the client is sure to get the outcome. Failing here must not cost it the reply."""
        with suppress(HermariumError, OSError):
            for link in self._links():
                self._sender.confirm(link, outcome)

    def masker(self) -> Masker:
        return Masker(self._access.folder)

    def _links(self) -> list[Link]:
        """A connection is the owner's, and sees past any scope, so a limited token has none."""
        access = self._access
        usable = [] if access.limited_token() else connections.in_use(access.folder, access.connection)
        return [Link(access.folder, each, access.agent(self._client), self._goal) for each in usable]

    def _excerpt(self, links: list[Link], wanted: reading.Excerpt, conversation: str | None, last: int) -> str:
        with self._vault.read(links) as stored:
            return "\n".join([*excerpt(stored, wanted, conversation, last, self.masker()), *stored.notes])

    def _overview(self, link: Link, masker: Masker) -> list[str]:
        heading, own = f"Connection: {link.connection.name}.", link.own_conversation()
        try:
            live = Live(link.server())
            recent = reading.listing("Recent", live.recent(reading.RECENT), masker)
            return [f"{heading} Signed in.", *reading.landmarks(live, own, masker), *recent]
        except HermariumError as trouble:
            try:
                return [f"{heading} {trouble}", *self._stored_overview([link], own, masker)]
            except NotFound:
                raise trouble from None

    def _stored_overview(self, links: list[Link], own: str | None, masker: Masker) -> list[str]:
        with self._vault.read(links) as stored:
            return [*reading.landmarks(stored, own, masker), *_listings(stored, masker), *stored.notes]

    @cached_property
    def _vault(self) -> ScopedVault:
        return ScopedVault(self._access)


def _for_any(links: list[Link], describe: Callable[[Link], list[str]]) -> list[str]:
    """A connection that fails is named among the others, and is an error if it is alone."""
    lines = []
    for link in links:
        try:
            lines += describe(link)
        except HermariumError as trouble:
            if len(links) == 1:
                raise
            lines.append(f"Connection: {link.connection.name}. {trouble}")
    return lines


def _listings(stored: VaultSource, masker: Masker) -> list[str]:
    return [
        line
        for bot, bot_id in stored.bots().items()
        for line in reading.listing(
            f"Recent in the vault, of {bot}", stored.recent(reading.RECENT, None, bot_id), masker
        )
    ]
