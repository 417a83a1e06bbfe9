"""Loads messages together with the files that they carried."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hermarium.model import File, Message
from hermarium.vault.queries import records, threads
from hermarium.vault.queries.sessions import StoredSession
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups, without_index


class MessageWithFiles(NamedTuple):
    message: Message
    files: list[File]


def with_files(view: View, bot_id: int, ids: Sequence[int]) -> list[MessageWithFiles]:
    """In the order of `ids`, which are the vault's row ids."""
    messages, carried = records.messages_with_ids(view, ids), defaultdict[str | None, list[File]](list)
    own = without_index(view.files.c.bot_id) == bot_id
    for uids in in_groups(message.id for message in messages):
        for file in records.files_where(view, view.files.c.message.in_(uids), own):
            carried[file.message].append(file)
    return [MessageWithFiles(message, carried[message.id]) for message in messages]


def said_in(view: View, session: StoredSession) -> list[MessageWithFiles]:
    """The session's own messages, without what it copied from its parent."""
    return with_files(view, session.bot_id, records.message_ids(view, *threads.of_sessions(view, [session])))


def first_said_in(view: View, session: StoredSession) -> Message | None:
    ids = threads.ids_from(view, threads.of_sessions(view, [session]), None, 1)
    return next(iter(records.messages_with_ids(view, ids, with_tools=False)), None)
