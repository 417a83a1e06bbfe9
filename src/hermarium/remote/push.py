"""Sends a server what it lacks of this machine's bots. The server keeps the cursor, so any push resumes."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from hermarium import disk
from hermarium.addresses import server_address
from hermarium.codec import dumps, stable_id
from hermarium.errors import BadRequest
from hermarium.model import Batch, Bot, Problem
from hermarium.remote.client import Outage, Server
from hermarium.remote.protocol import VERSION, Delivery, Merge, Records
from hermarium.sync.batches import WriterThread
from hermarium.sync.deriving import version_for
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries import changes
from hermarium.vault.queries.bots import last_change, problems_by_bot
from hermarium.vault.queries.changes import Point
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.registry import appearance_of

_DELIVERY = 6_000_000  # Characters of text, about.
_POLL, _RECHECK, _LONGEST_WAIT = 0.5, 600.0, 60.0


class Pushed(Struct):
    sessions: int = 0
    messages: int = 0
    files: int = 0
    blobs: int = 0
    errors: list[Problem] = []


def connect(vault: Vault, url: str, token: str | None) -> Server:
    """A token that is given is remembered for this server, unless the server refuses it."""
    remembered = vault.folder / "push-tokens" / stable_id(server_address(url))
    if not token and not remembered.exists():
        raise BadRequest("Give the server's token with --token-stdin. `hermarium token create` makes one there.")
    server = Server(url, token or remembered.read_text(encoding="utf-8"))
    if token:
        with suppress(Outage):
            server.server_state()
        disk.write_durably(remembered, token.encode())
    return server


def push(vault: Vault, server: Server) -> Pushed:
    cursors, pushed = server.server_state().cursors, Pushed()
    with vault.read(OWNER) as view, closing(WriterThread()) as sender:
        own = [
            _BotPush(view, server, sender, row, pushed)
            for row in changes.bot_rows(view)
            if row.machine == vault.machine
        ]
        for each in own:  # First, since a merge may name any of them.
            if each.bot.key not in cursors:
                each.send(Delivery(version=VERSION, bot=each.bot))
        for each in own:
            each.run(cursors.get(each.bot.key))
        sender.wait()
    return pushed


def keep_pushing(vault: Vault, server: Server) -> Iterator[Pushed | Outage]:
    """Push whenever the vault changes, and now and then in case the server has lost something."""
    sent, idle, wait = None, 0.0, 0.0
    while True:
        time.sleep(wait)
        with vault.read(OWNER) as view:
            change = last_change(view)
        idle += wait
        try:
            if change != sent or idle > _RECHECK:
                yield push(vault, server)
                sent, idle = change, 0.0
            wait = _POLL
        except Outage as outage:
            wait = min(max(2 * wait, _POLL), _LONGEST_WAIT)
            yield outage


class _BotPush:
    def __init__(self, view: View, server: Server, sender: WriterThread, row: Any, pushed: Pushed) -> None:
        self._view, self._server, self._sender, self._row, self._pushed = view, server, sender, row, pushed
        self._vault_id, self._head = changes.head(view)
        shown = appearance_of(view.vault.settings, row)
        fields = {name: getattr(row, name) for name in Bot.__struct_fields__} | {"name": shown.name}
        try:
            self.bot = msgspec.convert(fields | {"avatar": shown.avatar}, Bot)
        except ValueError:  # An image file, which stays on this machine.
            self.bot = msgspec.convert(fields, Bot)

    def run(self, cursor: str | None) -> None:
        view, bot_id, point = self._view, self._row.id, self._point(cursor)
        if self._row.seq <= point.floor:
            return
        for tombstones in in_groups(changes.tombstones_since(view, bot_id, point.floor), 50_000):
            self.send(Delivery(version=VERSION, bot=self.bot, tombstones=tombstones))
        derived = version_for(view.vault, self._row) is not None
        batch, size, sessions = Records(), 0, set[str]()
        for part, reached in changes.changes_since(view, bot_id, point, derived=derived):
            for records, more in zip(astuple(batch), astuple(part), strict=True):
                records += more
            sessions.update(session.id for session in part.sessions)
            if (size := size + _size_of(part)) >= _DELIVERY:
                self.send(Delivery(version=VERSION, bot=self.bot, records=batch, cursor=self._cursor(reached)))
                batch, size = Records(), 0
        self._pushed.sessions += len(sessions)
        self._pushed.messages += changes.messages_changed(view, bot_id, point)
        self.send(
            Delivery(
                version=VERSION,
                bot=self.bot,
                records=batch,
                merges=[Merge(*row) for row in changes.merges_of(view, bot_id)],
                problems=problems_by_bot(view).get(bot_id, []),
                cursor=self._cursor(Point(self._head)),
            )
        )

    def send(self, delivery: Delivery) -> None:
        """The next delivery is read while this one is on its way."""
        batch, server = delivery.records, self._server
        batch.sessions = list({session.id: session for session in batch.sessions}.values())
        if hashes := {file.sha256 for file in batch.files if file.sha256}:
            self._sender.wait()
            for sha256 in server.lacking(hashes):
                server.upload(sha256, self._view.vault.blobs.read(sha256))
                self._pushed.blobs += 1
        body = dumps(delivery).encode()
        self._sender.submit(lambda: server.deliver(body))
        self._pushed.files += len(batch.files)

    def _cursor(self, point: Point) -> str:
        return " ".join(map(str, (self._vault_id, *point)))

    def _point(self, cursor: str | None) -> Point:
        """A cursor from another vault, or from this one's future, means that it was restored: start again."""
        vault_id, *numbers = (cursor or "").split() or [""]
        point = Point(*map(int, numbers)) if vault_id == self._vault_id else Point()
        return point if max(point.floor, point.seq) <= self._head else Point()


def _size_of(batch: Batch) -> int:
    calls = (call for message in batch.messages for call in message.tool_calls)
    texts: list[str | None] = [
        *(row.content for row in batch.rows),
        *(row.fields for row in batch.rows),
        *(text for call in calls for text in (call.arguments, call.result)),
        *(each.text for group in (batch.messages, batch.prompts, batch.parts) for each in group),
        *(call.response for call in batch.calls),
    ]
    return sum(map(len, filter(None, texts))) + 200 * sum(map(len, astuple(batch)))
