"""How many sessions begin and end, read in bulk for comparing them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from hermarium.codec import loads
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups


class Line(NamedTuple):
    human: bool
    text: str
    context: tuple[str | None, ...] = ()  # What gives a person's words their meaning: sender, quotation, files.
    complete: bool = False  # The model is known to have said all that it meant to.


def ends_of(view: View, session_ids: Sequence[int], each_end: int) -> dict[int, list[Line]]:
    """The first and last things that people and the bot said in each session, in order."""
    messages, files = view.messages, view.files
    columns = [messages.c[name] for name in ("session_id", "uid", "role", "text", "details")]
    said = select(*columns).where(messages.c.role != "notice", messages.c.state == "kept")
    carried = select(files.c.message, files.c.sha256, files.c.path).where(files.c.direction == "inbound")
    found = {}
    for group in in_groups(session_ids):
        rows, attached = defaultdict(list), defaultdict(list)
        in_order = said.where(messages.c.session_id.in_(group)).order_by(messages.c.session_id, messages.c.position)
        for session_id, *row in view.all(in_order):
            rows[session_id].append(row)
        for message, sha256, path in view.all(carried.where(files.c.session_id.in_(group))):
            attached[message].append(sha256 or path)
        for each in rows.values():
            del each[each_end:-each_end]
        texts = view.unpacker(packed for each in rows.values() for row in each for packed in row[2:])
        for session_id, each in rows.items():
            lines = found[session_id] = list[Line]()
            for uid, role, text, details in each:
                finish_reason, sender, reply_to, *_ = (loads(texts.text(details)) if details else []) + [None] * 3
                if role == "human":
                    lines.append(Line(True, texts.text(text), (sender, reply_to, *sorted(attached.get(uid, ())))))
                else:
                    lines.append(Line(False, texts.text(text), (), finish_reason in ("stop", "end_turn")))
    return found


def cursors_of(view: View, session_ids: Sequence[int]) -> dict[str, str | None]:
    """How far sync has read each session."""
    sessions = view.sessions
    found = view.all(select(sessions.c.uid, sessions.c.cursor).where(sessions.c.id.in_(session_ids)))
    return {uid: cursor for uid, cursor in found}


def partly_forgotten(view: View, session_ids: Sequence[int]) -> set[int]:
    rows = view.rows
    return set(view.values(select(rows.c.session_id).where(rows.c.session_id.in_(session_ids), rows.c.forgotten)))
