"""Which of a bot's sessions need deriving, and what the vault holds of their last derivation."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, bindparam, case, func, select, true, update

from hermarium.model import INHERITING, Message, MessageMark, Observation, Relation, Row, RowLinks, Session
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries import kept, records
from hermarium.vault.schema import bots, chat_events, messages, rows, sessions, tool_calls
from hermarium.vault.sql import in_groups, without_index
from hermarium.vault.storage.texts import Packer
from hermarium.vault.writing.packing import message_columns

_PAGE = 2000  # Rows of a long session that are read at once.
_MOST_CANDIDATES = 50


class LineageMember(Struct):
    row_id: int
    id: str
    parent: str | None
    relation: Relation | None
    started_at: float
    stale: bool
    checkpoint: str | None
    copies_from: str | None
    rows: int


class KeptSession(Struct):
    """A session's record, and its rows from some number on with all that is known of them."""

    session: Session
    rows: Iterable[Row]
    observations: list[Observation]
    links: list[RowLinks]


def bots_to_derive(vault: Vault) -> Sequence[Any]:
    """Every bot, and whether it has sessions that are `stale`."""
    stale = select(sessions.c.id).where(sessions.c.bot_id == bots.c.id, sessions.c.stale == true()).exists()
    with vault.read(OWNER) as view:
        return view.all(select(bots, stale.label("stale")))


def forget_derivations(vault: Vault) -> None:
    """Have the next sync derive everything again."""
    with vault.write() as transaction:
        transaction.execute(update(bots).values(derived_with=None))


class DerivationState:
    def __init__(self, vault: Vault, bot_id: int) -> None:
        self._vault, self._bot_id = vault, bot_id
        self._own = sessions.c.bot_id == bot_id

    def start_over(self, version: str, options: str | None, relate: Callable[[Session, Session], Any]) -> None:
        """Mark every session as stale. `relate` says how one stands to its parent, where that is open to doubt."""
        doubtful = self._own, sessions.c.seen_parent.is_not(None), sessions.c.seen_relation.not_in(INHERITING)
        with self._vault.write() as transaction:
            view = View(self._vault, OWNER, transaction.connection)
            for group in in_groups(view.values(select(sessions.c.uid).where(*doubtful)), 500):
                children = self._records(view, group).values()
                parents = self._records(view, [child.parent or "" for child in children])
                related = [
                    {"target": child.id, "parent": child.parent, "relation": relate(child, parents[child.parent])}
                    for child in children
                    if child.parent in parents
                ]
                if related:
                    transaction.execute(
                        update(sessions).where(self._own, sessions.c.uid == bindparam("target")), related
                    )
            transaction.execute(update(sessions).where(self._own).values(stale=True, checkpoint=None))
            captured = select(chat_events.c.uid).where(chat_events.c.bot_id == self._bot_id).exists()
            anew = {"derived_with": version, "options": options, "unpaired": captured}
            transaction.execute(update(bots).where(bots.c.id == self._bot_id).values(anew))

    def stale(self) -> list[LineageMember]:
        """Newest first."""
        with self._vault.read(OWNER) as view:
            return self._members(view, self._own, sessions.c.stale == true())

    def with_relatives(self, members: Iterable[LineageMember]) -> dict[str, LineageMember]:
        """These sessions, and all that they copy from or that copy from them, however remotely."""
        found: dict[str, LineageMember] = {}
        own = without_index(sessions.c.bot_id) == self._bot_id
        with self._vault.read(OWNER) as view:
            while new := {each.id: each for each in members if each.id not in found}:
                found |= new
                parents = {each.copies_from for each in new.values() if each.copies_from} - found.keys()
                wanted: list[ColumnElement[bool]] = [sessions.c.uid.in_(group) for group in in_groups(parents)]
                wanted += [
                    sessions.c.parent.in_(group) & sessions.c.relation.in_(INHERITING) for group in in_groups(new)
                ]
                wanted += [sessions.c.copies_from.in_(group) for group in in_groups(new)]
                members = [member for condition in wanted for member in self._members(view, own, condition)]
        return found

    def load(self, members: Sequence[LineageMember], first: int = 0) -> dict[str, KeptSession]:
        """From the row with the number `first`. A long session's rows are read as they are asked for."""
        ids = {member.row_id: member.id for member in members}
        short = {member.row_id: member.id for member in members if member.rows - first <= _PAGE}
        with self._vault.read(OWNER) as view:
            described = self._records(view, ids.values())
            found = kept.rows_of(view, short, rows.c.number >= first)
            observations = kept.observations_of(view, ids, view.observations.c.next_row > first)
            links = kept.links_of(view, ids, first)
        loaded = {}
        for member in members:
            session = described[member.id]
            session.parent, session.relation = member.parent, member.relation
            its_rows = found[member.id] if member.row_id in short else self._paged(member, first)
            loaded[member.id] = KeptSession(session, its_rows, observations[member.id], links[member.id])
        return loaded

    def fates(self, members: Iterable[LineageMember], since: int = 0) -> dict[str, dict[str, MessageMark]]:
        """By session and id, the derived messages from the position `since`, in order."""
        names = {member.row_id: member.id for member in members if member.rows}
        found: dict[str, dict[str, MessageMark]] = {uid: {} for uid in names.values()}
        query = select(*messages.c["session_id", "uid", "state", "gone", "compacted"]).order_by(messages.c.position)
        query = query.where(messages.c.session_id.in_(names), messages.c.position >= since, ~messages.c.captured)
        with self._vault.read(OWNER) as view:
            for session_id, uid, *fate in view.all(query):
                found[names[session_id]][uid] = MessageMark(uid, *fate)
        return found

    def changed(self, derived: Sequence[Message], session_ids: Mapping[str, int]) -> list[Message]:
        """Those of the messages that the vault doesn't hold just as they are."""
        columns, calls = message_columns(Packer(), derived)
        for each in (columns, calls):
            each["session_id"] = list(map(session_ids.get, each["session_id"]))
        uids, owners = columns.pop("uid"), calls.pop("message_id")
        new: dict[str, list[Any]] = {uid: [tuple(values)] for uid, *values in zip(uids, *columns.values(), strict=True)}
        for uid, *values in zip(owners, *calls.values(), strict=True):
            new[uid].append(tuple(values))
        named = messages.c.uid.in_(uids), without_index(messages.c.bot_id) == self._bot_id
        of_calls = select(messages.c.uid, *tool_calls.c[tuple(calls)]).order_by(tool_calls.c.ordinal)
        with self._vault.read(OWNER) as view:
            old = {row[0]: [row[1:]] for row in view.all(select(*messages.c["uid", *columns]).where(*named))}
            for row in view.all(of_calls.where(*named, tool_calls.c.message_id == messages.c.id)):
                old[row[0]].append(row[1:])
        return [message for message in derived if old.get(message.id) != new[message.id]]

    @cached_property
    def has_gone_sessions(self) -> bool:
        with self._vault.read(OWNER) as view:
            return view.value(select(sessions.c.id).where(self._own, sessions.c.gone).limit(1)) is not None

    def possible_parents(self, orphan: Session) -> dict[str, list[RowLinks]]:
        """The sessions that have left the source and could have led to this one, the last active first."""
        earlier = sessions.c.gone, sessions.c.channel == orphan.channel, sessions.c.started_at <= orphan.started_at
        # One that was itself copied from the orphan can't be its parent.
        query = select(sessions.c.id, sessions.c.uid).where(self._own, *earlier, sessions.c.uid != orphan.id)
        query = query.where(sessions.c.parent.is_distinct_from(orphan.id))
        with self._vault.read(OWNER) as view:
            found = dict(view.all(query.order_by(sessions.c.last_at.desc()).limit(_MOST_CANDIDATES)))
            links = kept.links_of(view, found)
        return {uid: links[uid] for uid in found.values() if links[uid]}

    def set_parent(self, session: str, parent: str, relation: Relation) -> None:
        with self._vault.write() as transaction:
            named = update(sessions).where(self._own, sessions.c.uid == session)
            transaction.execute(named.values(parent=parent, relation=relation, stale=True, checkpoint=None))

    def _records(self, view: View, uids: Iterable[str]) -> dict[str, Session]:
        own = without_index(sessions.c.bot_id) == self._bot_id
        found = (records.sessions_where(view, own, sessions.c.uid.in_(group)) for group in in_groups(uids))
        return {session.id: session for group in found for session in group}

    @staticmethod
    def _members(view: View, *conditions: ColumnElement[bool]) -> list[LineageMember]:
        last = select(func.max(rows.c.number)).where(rows.c.session_id == sessions.c.id).scalar_subquery()
        original = func.coalesce(sessions.c.copies_from, case((sessions.c.relation.in_(INHERITING), sessions.c.parent)))
        columns = sessions.c["id", "uid", "parent", "relation", "started_at", "stale", "checkpoint"]
        found = view.all(select(*columns, original, func.coalesce(last + 1, 0), sessions.c.last_at).where(*conditions))
        return [LineageMember(*row[:-1]) for row in sorted(found, key=lambda row: row[-1], reverse=True)]

    def _paged(self, member: LineageMember, first: int) -> Iterator[Row]:
        for start in range(first, member.rows, _PAGE):
            with self._vault.read(OWNER) as view:
                page = kept.rows_of(view, {member.row_id: member.id}, rows.c.number.between(start, start + _PAGE - 1))
            yield from page[member.id]
