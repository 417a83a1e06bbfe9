"""Works out what became of each message, from all the rows that hold it."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from hermarium.derive.contexts import LinkedRow
from hermarium.derive.observed import NEVER
from hermarium.model import Message, MessageMark, Session, State


class Fates:
    """A message is undone if its latest row is, and gone when all of its own session's rows are."""

    def __init__(self) -> None:
        self._built: dict[str, MessageMark] = {}
        self._fates: dict[str, MessageMark] = {}
        self._conversation_of: dict[str, str] = {}  # For each session, the first in its chain of continuations.
        self._owners: dict[str, str] = {}  # For each message, that first session.

    def note(self, message: Message) -> None:
        self._built[message.id] = MessageMark(message.id, message.state, message.gone, message.compacted)

    def add_session(self, session: Session, rows: Iterable[LinkedRow], retried: Collection[str]) -> None:
        """An undo in a continuation reaches the message that it copied. One in a branch does not."""
        continued = self._conversation_of.get(session.parent or "") if session.relation == "continuation" else None
        conversation = self._conversation_of[session.id] = continued or session.id
        found: dict[str, MessageMark] = {}
        own = set()
        for each in rows:
            row, gone, compacted = each.row, each.gone_at != NEVER, each.compacted
            for link in row.links:
                earlier = found.get(link.message)
                if link.kind == "result" or link.held_at is not None or (gone and earlier and not earlier.gone):
                    continue
                state: State = "undone" if row.undone or (gone and link.message in retried) else "kept"
                found[link.message] = MessageMark(
                    link.message, state, gone, earlier.compacted if earlier else compacted
                )
                if not link.copy:
                    own.add(link.message)
        for uid, fate in found.items():
            if uid in own:
                self._fates[uid], self._owners[uid] = replace(fate, gone=fate.gone or session.gone), conversation
            elif self._owners.get(uid) == conversation:
                self._fates[uid].state = fate.state

    def changed(self, replaced: Collection[str]) -> Iterator[MessageMark]:
        """The fates that are not those which the messages were built with. A `replaced` wording is always gone."""
        for uid, built in self._built.items():
            fate = self._fates.get(uid, built)
            fate.gone |= uid in replaced
            if fate != built:
                yield fate
