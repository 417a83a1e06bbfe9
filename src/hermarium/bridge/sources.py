"""The two places where conversations can be read: Hermes itself, and the vault."""

from typing import Protocol

from hermarium.harnesses.hermes.serve.rest import RemoteConversation, Server
from hermarium.harnesses.hermes.serve.turns import said_in
from hermarium.model import Message

Carrying = tuple[Message, list[str]]  # A message, and the names of its files.


class Source(Protocol):
    def recent(self, limit: int, channel: str | None = None) -> list[RemoteConversation]: ...

    def conversation(self, session: str) -> RemoteConversation:
        """Raises NotFound."""

    def messages(self, session: str, spoken: int) -> list[Carrying]:
        """The end of a conversation, with at least so many messages that are more than a tool call, if it has them."""


class Live:
    def __init__(self, server: Server) -> None:
        self._server = server

    def recent(self, limit: int, channel: str | None = None) -> list[RemoteConversation]:
        return self._server.recent(limit, channel)

    def conversation(self, session: str) -> RemoteConversation:
        return self._server.conversation(session)

    def messages(self, session: str, spoken: int) -> list[Carrying]:
        says = said_in(self._server.rows(session)[1])
        return [(said.message, [each.name for each in said.attachments]) for said in says]
