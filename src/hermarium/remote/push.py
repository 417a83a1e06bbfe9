"""Sends a server what it lacks of this machine's bots. The server keeps the cursor, so any push resumes."""

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from msgspec import Struct

from hermarium import disk
from hermarium.addresses import server_address
from hermarium.codec import stable_id
from hermarium.errors import BadRequest, HermariumError
from hermarium.model import File, Problem, Session
from hermarium.remote.client import Outage, Refusal, Server
from hermarium.remote.pages import Page, bot_to_send, closing_delivery, delivery_of, pages_of, session_of
from hermarium.remote.protocol import MOST_RECORDS, VERSION, Delivery, Introduced, Introduction, ServerState
from hermarium.remote.status import note_push
from hermarium.sync.batches import WriterThread
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries import changes
from hermarium.vault.queries.changes import Record
from hermarium.vault.storage.blobs import BlobLost
from hermarium.vault.writing.push_state import PushState
from hermarium.vault.writing.sync_state import local_bots


class Pushed(Struct):
    sessions: int = 0
    messages: int = 0
    files: int = 0
    blobs: int = 0
    errors: list[Problem] = []


def connect(vault: Vault, url: str | None, token: str | None) -> Server:
    """A token that is given is remembered for this server, unless the server refuses it."""
    if not (url := url or vault.settings.push.url):
        raise BadRequest("Give the server's address, or set `push.url`.")
    remembered = vault.folder / "push-tokens" / stable_id(server_address(url))
    if not token and not remembered.exists():
        raise BadRequest(
            f"There is no token for {url}. Make one there with `hermarium token create NAME --push`, "
            "and give it once with `hermarium push --token-stdin`."
        )
    server = Server(url, token or remembered.read_text(encoding="utf-8"))
    if token:
        with suppress(Outage):
            server.server_state()
        disk.write_durably(remembered, token.encode())
    return server


def push(vault: Vault, server: Server, *, mend: bool = True) -> Pushed:
    """With `mend`, the server also looks for blobs that it has lost, which takes a listing of them all."""
    try:
        pushed = _push(vault, server, mend=mend)
    except HermariumError as error:
        note_push(vault, server.url, failure=str(error))
        raise
    note_push(vault, server.url, left=pushed.errors)
    return pushed


def _push(vault: Vault, server: Server, *, mend: bool) -> Pushed:
    bots, pushed = local_bots(vault), Pushed()
    state = _introduced(vault, server, bots)
    wanted = [bot for bot in bots if bot.key not in state.forgotten]
    states = {bot.id: PushState(vault, server.url, bot.id, state.cursors[bot.key]) for bot in wanted}
    due = [bot for bot in wanted if bot.seq > states[bot.id].start.floor or states[bot.id].undelivered]
    for bot in due:
        states[bot.id].begin()
    with vault.read(OWNER) as view, closing(WriterThread()) as sender:
        for bot in due:
            _BotPush(view, server, bot, states[bot.id], pushed).run(sender)
        sender.wait()
    for sha256 in server.lost_blobs() if mend else ():
        with suppress(BlobLost):  # Neither side has it, which `check` reports on both.
            server.upload(sha256, vault.blobs.read(sha256))
            pushed.blobs += 1
    return pushed


def _introduced(vault: Vault, server: Server, bots: Sequence[Any]) -> ServerState:
    """The server may have a bot that it seems not to know, from an earlier vault of this machine."""
    state = server.server_state()
    if state.version < VERSION:
        raise HermariumError(f"{server.url} runs an older Hermarium. Upgrade the server first.")
    if all(bot.key in state.cursors for bot in bots):
        return state
    with vault.read(OWNER) as view:
        each_bot = MOST_RECORDS // len(bots)
        own = [Introduced(bot_to_send(view, bot), changes.first_rows(view, bot.id)[-each_bot:]) for bot in bots]
    return server.introduce(Introduction(vault.machine, own))


class _BotPush:
    def __init__(self, view: View, server: Server, row: Any, state: PushState, pushed: Pushed) -> None:
        self._view, self._server, self._row, self._state, self._pushed = view, server, row, state, pushed
        self._bot = bot_to_send(view, row)
        self._left: set[str] = set()
        self._refused_sessions: set[str] = set()

    def run(self, sender: WriterThread) -> None:
        """The next page is read while this one is on its way."""
        view, row, start = self._view, self._row, self._state.start
        last, sessions = closing_delivery(view, row, self._bot), set[str]()
        for page in pages_of(view, row, start, self._state.undelivered):
            sessions.update(page.sessions)
            sender.submit(lambda page=page: self._send_page(page, last))  # type: ignore[misc]
        self._pushed.sessions += len(sessions)
        self._pushed.messages += changes.messages_changed(view, row.id, start)

    def _send_page(self, page: Page, last: Delivery) -> None:
        self._upload([each for each in page.records if isinstance(each, File)])
        try:
            self._deliver(page, self._wanted(page.records), last)
        except Refusal:
            self._send(page.records, page.sessions)
            self._deliver(page, [], last)

    def _deliver(self, page: Page, records: Sequence[Record], last: Delivery) -> None:
        """What is left out is noted before the cursor passes it."""
        self._state.note_undelivered(self._left | self._state.undelivered)
        delivery = delivery_of(self._bot, records, page.sessions)
        delivery.cursor = self._state.cursor(page.reached)
        if page.last:
            delivery.merges, delivery.problems = last.merges, last.problems
        self._server.deliver(delivery)
        if page.last:
            self._state.note_undelivered(set(self._left))

    def _wanted(self, records: Sequence[Record]) -> list[Record]:
        return [each for each in records if session_of(each) not in self._refused_sessions]

    def _upload(self, files: Sequence[File]) -> None:
        hashes = {file.sha256 for file in files if file.sha256}
        for sha256 in self._server.lacking(hashes) if hashes else ():
            try:
                self._server.upload(sha256, self._view.vault.blobs.read(sha256))
                self._pushed.blobs += 1
            except (BlobLost, Refusal) as error:
                for file in (each for each in files if each.sha256 == sha256):
                    file.sha256, file.missing = None, "not sent"
                    self._leave(file.id, f"file {file.name}", error)
        self._pushed.files += len(files)

    def _send(self, records: Sequence[Record], sessions: dict[str, Session]) -> None:
        """What is refused is sent again in halves, until the records to blame stand alone."""
        if not (records := self._wanted(records)):
            return
        try:
            self._server.deliver(delivery_of(self._bot, records, sessions))
        except Refusal as refusal:
            self._server.deliver(Delivery(version=VERSION, bot=self._bot))  # If this fails, no record is to blame.
            if half := len(records) // 2:
                self._send(records[:half], sessions)
                self._send(records[half:], sessions)
            elif isinstance(record := records[0], File):
                self._leave(record.id, f"file {record.name}", refusal)
            elif uid := session_of(record):
                self._refused_sessions.update([uid] if isinstance(record, Session) else ())
                self._leave(uid, f"{'' if isinstance(record, Session) else 'part of '}session {uid[:80]}", refusal)
            else:
                raise

    def _leave(self, uid: str, what: str, cause: HermariumError) -> None:
        if uid not in self._left:
            self._left.add(uid)
            self._pushed.errors.append(Problem(f"{self._row.alias}, {what}", f"It was not sent. {cause}"))
