"""Gathers from the vault what tells of a bot's memory, and replays it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from hermarium.codec import loads
from hermarium.harnesses.hermes.memory_writes import FILE_TOOLS, REVIEW, TOOLS, remembered_in, writes_of
from hermarium.history.memo import settled_and_live, until_sessions_change
from hermarium.model import MemoryVersion
from hermarium.plugin import parts
from hermarium.vault import View
from hermarium.vault.queries import memory, traces
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.queries.sessions import sessions_with_ids
from hermarium.watch.memory.replay import Call, Change, Glimpse, Origin, replay

_WRITING_TAKES = 60  # Seconds, at most, from a call of a file tool or the terminal to the file's new time.


def changes_of(view: View, bot_id: int, *, since: float = 0) -> list[Change]:
    """Oldest first. With `since`, only the later ones, and without the cost of reading every prompt."""
    versions, calls = defaultdict[str, list[MemoryVersion]](list), defaultdict[str, list[Call]](list)
    glimpses = defaultdict[str, list[Glimpse]](list)
    for version in memory.versions_of(view, bot_id):
        versions[version.file].append(version)
    for sessions in settled_and_live(bot_id):
        for call in calls_in(view, sessions):
            calls[call.write.file].append(call)
        for file, glimpse in () if since else _glimpses(view, sessions):
            glimpses[file].append(glimpse)
    changes = [
        change
        for file in sorted({*versions, *calls, *glimpses})
        for change in replay(file, versions[file], sorted(calls[file], key=lambda each: each.at), glimpses[file])
        if change.at >= since
    ]
    for change in changes:
        if change.from_version and change.origin is None:
            change.origin = _call_that_names(view, bot_id, change)
    return sorted(changes, key=lambda change: change.at)


@until_sessions_change
def calls_in(view: View, which: Sessions) -> list[Call]:
    stored = [
        Call(call.at, write, Origin(call.session_id, call.position, call.message))
        for call in memory.calls_of_tools(view, which, TOOLS)
        if call.result is not None
        for write in writes_of(call.tool, call.arguments, call.result)
    ]
    return [*stored, *_review_calls(view, which)]


def _review_calls(view: View, which: Sessions) -> Iterator[Call]:
    """Hermes stores nothing of its background review, but capture has the model's replies."""
    replies = memory.captured_replies(view, which, REVIEW)
    names = view.unpacker(row.response for row in replies)
    for session in sessions_with_ids(view, {row.session_id for row in replies}) if replies else ():
        own = {names.text(row.response): row for row in replies if row.session_id == session.row_id}
        shells = {part: loads(text) for part, text in traces.part_texts(view, session, own).items()}
        needed = (part for shell in shells.values() for part in parts.texts_needed(shell))
        texts = defaultdict(str, traces.part_texts(view, session, needed))
        for part, shell in shells.items():
            origin = Origin(session.row_id, int(own[part].at * 1_000_000), None)
            for _, tool, arguments in parts.filled(shell, texts.__getitem__)["tool_calls"]:
                for write in writes_of(tool, arguments, None) if tool in TOOLS else ():
                    yield Call(own[part].ended_at or own[part].at, write, origin)


@until_sessions_change
def _glimpses(view: View, which: Sessions) -> list[tuple[str, Glimpse]]:
    return [
        (file, Glimpse(started_at, last_at, entries))
        for started_at, last_at, prompt in memory.first_prompts(view, which)
        for file, entries in remembered_in(prompt)
    ]


def _call_that_names(view: View, bot_id: int, change: Change) -> Origin | None:
    """A bot can also write these files with its file tools, or in the terminal."""
    path = PurePosixPath(change.file)
    words = {path.name, *path.parts[1:2]}
    for call in reversed(memory.calls_between(view, bot_id, change.at - _WRITING_TAKES, change.at + 1)):
        if call.tool in FILE_TOOLS and all(word in call.arguments for word in words):
            return Origin(call.session_id, call.position, call.message)
    return None
