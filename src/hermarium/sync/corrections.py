"""Sets a derivation beside the last one of the same sessions, and writes only what differs."""

from collections.abc import Container, Iterable, Mapping

from hermarium.model import Link, Message, MessageMark, RowLinks
from hermarium.sync.batches import BatchWriter
from hermarium.sync.files import FileKeeper
from hermarium.vault.writing.derivation_state import DerivationState

_AT_ONCE = 1000  # Messages that are compared with the vault's.


class Corrections:
    def __init__(
        self,
        state: DerivationState,
        batches: BatchWriter,
        files: FileKeeper,
        session_ids: Mapping[str, int],
        links: Iterable[RowLinks],
        fates: Mapping[str, Mapping[str, MessageMark]],
    ) -> None:
        """`links` and `fates` are what the vault holds. `fates` are by session, and in order."""
        self._state, self._batches, self._files, self._session_ids = state, batches, files, session_ids
        self._links = {(row.session, row.number): row for row in links}
        self._by_session = fates
        self._stored = {uid: fate for own in fates.values() for uid, fate in own.items()}
        self._final: dict[str, MessageMark] = {}
        self._session_of: dict[str, str] = {}
        self._heirs: dict[str, str] = {}
        self._spared: set[str] = set()
        self._uncompared: list[Message] = []
        self.messages: set[str] = set()  # Those that were added, changed or removed.
        self.sessions: set[str] = set()

    def add_links(self, row: RowLinks, *, forgotten: bool) -> None:
        old = self._links.get((row.session, row.number))
        if forgotten:  # Whatever else the row held can't be derived again.
            self._spared.update(link.message for link in row.links)
        if row != old and (old or row.links or row.opens):
            self._batches.derived.links.append(row)
        for link in old.own if old else ():
            if not link.copy and link.kind != "result" and (heir := _heir_of(link, row)) and heir != link.message:
                self._heirs.setdefault(link.message, heir)
                # With the links, so that it is not lost if the derivation is killed.
                self._batches.derived.old_ids[link.message] = self._heirs[link.message]
                if heir not in self._stored:
                    self._files.follow(link.message, heir, self._session_of.get(heir, row.session))

    def add_message(self, message: Message) -> None:
        self._final[message.id] = MessageMark(message.id, message.state, message.gone, message.compacted)
        self._session_of[message.id] = message.session
        if (fate := self._stored.get(message.id)) is None:
            self._write(message)
            self._stored[message.id] = MessageMark(message.id, message.state, message.gone, message.compacted)
            return
        message.state, message.gone, message.compacted = fate.state, fate.gone, fate.compacted  # Until the end.
        self._uncompared.append(message)
        if len(self._uncompared) >= _AT_ONCE:
            self._compare()

    def add_mark(self, mark: MessageMark) -> None:
        self._final[mark.id] = mark

    def finish(self, forgotten: Container[str]) -> None:
        self._compare()
        for uid, fate in self._final.items():
            if fate != self._stored[uid]:
                self._batches.batch.message_marks.append(fate)
                self._note(uid, self._session_of[uid])
        for session, stored in self._by_session.items():
            neighbour = next((uid for uid, owner in self._session_of.items() if owner == session), None)
            for uid in stored:
                if uid in self._final or (uid in self._spared and uid not in forgotten):
                    neighbour = uid
                else:
                    neighbour = self._retire(uid, session, self._heirs.get(uid, neighbour))

    def _retire(self, uid: str, session: str, heir: str | None) -> str | None:
        """Its id leads to its row's new message or, if the row now says nothing, to the message before it."""
        self._batches.derived.removed.append(uid)
        self._note(self._heirs.get(uid, uid), session)  # One that only has a new id counts once.
        if heir:
            self._batches.derived.old_ids[uid] = heir
            self._files.follow(uid, heir, self._session_of.get(heir, session))
        return heir

    def _compare(self) -> None:
        for message in self._state.changed(self._uncompared, self._session_ids) if self._uncompared else ():
            self._write(message)
        self._uncompared = []

    def _write(self, message: Message) -> None:
        self._batches.add_corrected(message)
        self._note(message.id, message.session)

    def _note(self, message: str, session: str) -> None:
        self.messages.add(message)
        self.sessions.add(session)


def _heir_of(old: Link, row: RowLinks) -> str | None:
    """The row's message that is most like the old one: itself, then one of the same words, kind or importance."""

    def likeness(link: Link) -> tuple[bool, ...]:
        same = link.message == old.message, link.signature == old.signature, link.kind == old.kind
        return *same, link.kind not in ("aside", "result")

    heir = max((link for link in reversed(row.own) if link.message), key=likeness, default=None)
    return heir.message if heir else None
