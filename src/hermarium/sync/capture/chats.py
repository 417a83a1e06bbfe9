"""Sets what the gateway received and delivered beside the stored rows, so that each message is there once.

A message that Hermes stored too gives its files to the stored one. Any other is written as captured, and is taken
back if its row turns up later. The events are kept either way, so that a better release can pair them again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from hermarium.codec import dumps, loads, plain, stable_id
from hermarium.derive.twins import DELIVERED_WITHIN, STORED_WITHIN, same_file, twin_of
from hermarium.harnesses.hermes.media import cache_path, original_name
from hermarium.harnesses.hermes.spool import ChatEvent, SpooledFile, SpoolReader
from hermarium.harnesses.hermes.wrappers import caption_in
from hermarium.media_types import media_type_of
from hermarium.model import Batch, Chat, File, Message, Session
from hermarium.vault import View
from hermarium.vault.queries import captured
from hermarium.vault.queries.sessions import StoredSession
from hermarium.vault.storage.blobs import pieces_of
from hermarium.vault.writing.chat_events import PairedEvent

_SESSION_STARTS_WITHIN = 5.0  # Of the message that starts it.


class ChatMerge:
    def __init__(self, view: View, bot_id: int, spool: SpoolReader, batch: Batch) -> None:
        self._view, self._bot_id, self._spool, self._batch = view, bot_id, spool, batch
        self._files = defaultdict[str | None, list[File]](list)  # By message.
        self.events: list[PairedEvent] = []
        self.retracted: dict[str, str] = {}  # By a captured message's id, that of its stored twin.

    def add(self, events: Sequence[ChatEvent]) -> None:
        """An event may be the edit of one that is kept."""
        self._pair([*self._kept(map(_id_of, events)), *events])

    def add_again(self, uids: Iterable[str]) -> None:
        self._pair(self._kept(uids))

    def _kept(self, uids: Iterable[str]) -> list[ChatEvent]:
        return [
            msgspec.convert(loads(each), ChatEvent) for each in captured.event_records(self._view, self._bot_id, uids)
        ]

    def _pair(self, events: Sequence[ChatEvent]) -> None:
        chats = defaultdict[tuple[str, str], dict[str, ChatEvent]](dict)
        for event in events:
            own, id = chats[event.platform, event.chat], _id_of(event)
            own[id] = replace(event, at=own[id].at, files=event.files or own[id].files) if id in own else event
        for (channel, chat), own in chats.items():
            named = {plain(event.session) for event in own.values() if event.session}
            sessions = captured.sessions_of_chat(self._view, self._bot_id, channel, chat, named)
            times = [_time_of(event) for event in own.values()]
            span = min(times) - DELIVERED_WITHIN, max(times) + STORED_WITHIN
            stored = captured.messages_between(self._view, sessions, *span, captured=False)
            earlier = {each.id: each for each in captured.messages_between(self._view, sessions, *span, captured=True)}
            paths = [_path_of(file) for event in own.values() for file in event.files]
            self._load_files([*stored, *earlier.values()], paths)
            for id, event in own.items():
                message = earlier.get(id) or self._message(id, event)
                message.text, message.role = self._words(event), event.role
                message.kind = "gateway" if event.role == "notice" else None
                files = [self._file(spooled, message) for spooled in event.files] or self._files[id]
                if twin := self._twin(message, files, stored):
                    self._hand_over(files, twin)
                    if id in earlier:
                        self.retracted[id] = twin.id
                elif message.text or files:
                    message.session = message.session or self._session_for(event, sessions)
                    self._batch.messages.append(message)
                    self._hand_over(files, message)
                self.events.append(PairedEvent(id, event.at, (twin or message).id, dumps(event)))

    def review(self, after_seq: int) -> None:
        """Take back the captured messages that stored ones, written after `after_seq`, repeat."""
        view, end = self._view, float(1 << 40)
        for (channel, chat), since in captured.chats_changed(view, self._bot_id, after_seq).items():
            sessions = captured.sessions_of_chat(view, self._bot_id, channel, chat, ())
            if seen := captured.messages_between(view, sessions, since - STORED_WITHIN, end, captured=True):
                span = seen[0].at - DELIVERED_WITHIN, seen[-1].at + STORED_WITHIN
                stored = captured.messages_between(view, sessions, *span, captured=False, after_seq=after_seq)
                self._load_files([*stored, *seen], ())
                for message in seen:
                    if twin := self._twin(message, self._files[message.id], stored):
                        self._hand_over(self._files[message.id], twin)
                        self.retracted[message.id] = twin.id

    def _twin(self, message: Message, files: Sequence[File], stored: list[Message]) -> Message | None:
        near = (each for each in stored if -DELIVERED_WITHIN <= each.at - message.at <= STORED_WITHIN)
        twin = twin_of(message, files, ((each, self._files[each.id]) for each in near))
        if twin and twin.role == "human" and twin.text.strip() == message.text.strip() and not files:
            stored.remove(twin)  # People repeat "ok", and one row stands for one of them.
        return twin

    def _load_files(self, messages: Sequence[Message], loose_paths: Sequence[str]) -> None:
        self._files.clear()
        for file in captured.files_of(self._view, self._bot_id, [each.id for each in messages], loose_paths):
            self._files[file.message].append(file)

    def _hand_over(self, files: Sequence[File], owner: Message) -> None:
        """Bytes that were taken at the time count for more than those that a later sync found."""
        for file in list(files):
            own = self._files[owner.id]
            known = next((each for each in [*own, *self._files[None]] if same_file(file, each)), None)
            kept = replace(known or file, session=owner.session, message=owner.id, direction=file.direction)
            if file.sha256:
                kept.sha256, kept.size, kept.missing = file.sha256, file.size, None
            if known in self._files[None]:
                self._files[None].remove(known)
            if kept != known:
                own[:] = [*(each for each in own if each is not known), kept]
                self._batch.files[:] = [*(each for each in self._batch.files if each.id != kept.id), kept]

    @staticmethod
    def _message(id: str, event: ChatEvent) -> Message:
        # A platform stamps whole seconds, which could put a command before the reply that it followed.
        at = _time_of(event) if event.at - _time_of(event) > 2 else event.at
        position = int(at * 1_000_000)
        return Message(id=id, role=event.role, text="", at=at, position=position, captured=True, sender=event.sender)

    def _words(self, event: ChatEvent) -> str:
        return caption_in(event.text, (self._text_of(file.sha256) for file in event.files if file.sha256))

    def _text_of(self, sha256: str) -> str:
        shared, blobs = self._spool.shared(sha256), self._view.vault.blobs
        pieces = pieces_of(shared) if shared.exists() else blobs.read(sha256) if blobs.size(sha256) else ()
        return b"".join(pieces).decode("utf-8", "replace")

    def _file(self, spooled: SpooledFile, message: Message) -> File:
        path, name, blobs = _path_of(spooled), original_name(spooled.path), self._view.vault.blobs
        file = File(
            id=stable_id(message.id, path),
            name=name,
            direction="inbound" if message.role == "human" else "outbound",
            at=message.at,
            media_type=media_type_of(name),
            path=path,
            missing=spooled.missing or "lost from the spool",
        )
        if spooled.sha256 and (shared := self._spool.shared(spooled.sha256)).exists():
            file.sha256, file.size = spooled.sha256, shared.stat().st_size
        elif spooled.sha256 and (size := blobs.size(spooled.sha256)) is not None:
            file.sha256, file.size = spooled.sha256, size  # An earlier drain took the same bytes.
        return replace(file, missing=None) if file.sha256 else file

    def _session_for(self, event: ChatEvent, sessions: Sequence[StoredSession]) -> str:
        """The session that the chat was in at the time. If Hermes has stored none, one is made."""
        named = event.session and plain(event.session)
        begun = [
            each
            for each in sessions
            if each.started_at <= event.at + _SESSION_STARTS_WITHIN
            and each.lane != "subagent"
            and (each.chat and each.chat.thread) in (event.thread, None)
        ]
        id = named or (max(begun, key=lambda each: each.started_at).id if begun else None)
        id = id or f"{plain(event.platform)}_{stable_id(event.chat, event.thread)}"
        if id not in {each.id for each in sessions} | {each.id for each in self._batch.sessions}:
            chat = Chat(event.chat, event.chat_name, event.chat_kind, event.thread)
            self._batch.sessions.append(Session(id=id, channel=event.platform, started_at=event.at, chat=chat))
        return id


def _id_of(event: ChatEvent) -> str:
    return stable_id(event.platform, event.chat, event.role == "human", event.id)


def _time_of(event: ChatEvent) -> float:
    return min(event.at, event.stamped_at or event.at)


def _path_of(file: SpooledFile) -> str:
    return plain(cache_path(file.path) or file.path)
