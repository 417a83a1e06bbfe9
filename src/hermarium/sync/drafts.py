"""Builds one session's messages from its rows: adds them, and amends those that later rows complete."""

from hermarium.harnesses.source import Attachment, ParsedMessage, ToolResult
from hermarium.model import Link, Message, MessageMark, Row
from hermarium.sync.batches import BatchWriter
from hermarium.sync.files import FileTaker
from hermarium.vault.writing.sync_state import SyncState

_STEP = 1000  # Between positions, which leaves room for a message that is found later.


class Drafts:
    def __init__(
        self, ledger: SyncState, outbox: BatchWriter, files: FileTaker, session: str, stored_as: int | None
    ) -> None:
        self._ledger, self._outbox, self._files, self._session = ledger, outbox, files, session
        self._position = ledger.last_position(stored_as) if stored_as else 0
        self._unanswered: dict[str, list[Message | str]] = {}
        if stored_as:
            self._unanswered = {call: list(messages) for call, messages in ledger.unanswered(stored_as).items()}
        self._callers: dict[str, Link] = {}
        self._latest: Message | None = None
        self._inserted, self._was_stored = 0, stored_as is not None
        self._amended: dict[str, Message | None] = {}
        self.count = 0

    def add(
        self, said: ParsedMessage, uid: str, row: Row, *, before: str | None = None, after: str | None = None
    ) -> None:
        """At the end of the session, or beside a message, which may be in the session that this one was copied from."""
        message = said.message
        message.id, message.session = uid, self._session
        message.state, message.compacted = "undone" if row.status == "undone" else "kept", row.status == "compacted"
        if neighbour := self._stored(before or after) if before or after else None:
            self._inserted += 1
            message.session, message.at = neighbour.session, min(message.at, neighbour.at)
            message.position = neighbour.position + min(self._inserted, _STEP // 2 - 1) - (_STEP // 2 if before else 0)
        else:
            message.position = self._position = max(int(message.at * 1_000_000), self._position + _STEP)
        self._outbox.messages[uid] = self._latest = message
        self.count += 1
        self._await_results(message, message)
        if said.attachments:
            self.attach(said.attachments, uid, message.at, message.session)

    def extend(self, said: ParsedMessage, uid: str) -> None:
        if message := self._amend(uid):
            more = said.message
            message.text = "\n\n".join(filter(None, [message.text, more.text]))
            message.reasoning = "\n\n".join(filter(None, [message.reasoning, more.reasoning])) or None
            message.tool_calls += more.tool_calls
            message.usage, message.finish_reason = (
                more.usage or message.usage,
                more.finish_reason or message.finish_reason,
            )
            self._await_results(more, message)
            self.attach(said.attachments, uid, message.at)

    def revise(self, said: ParsedMessage, uid: str, *, keep: bool) -> bool:
        """Take an edited row's message in place of the old one, unless that would lose words."""
        old, new = self._stored(uid), said.message
        if old is None:
            return True  # Forgotten.
        if not (keep or new.text.startswith(old.text)):
            old.gone = True
            self._amend(uid)
            return False
        results = {call.id: call for call in old.tool_calls if call.result is not None}
        old.tool_calls = [
            results.get(call.id, call) if call.result is None else call for call in new.tool_calls
        ] or old.tool_calls
        for name in ("text", "sender", "reply_to", "recall", "reasoning", "finish_reason", "usage"):
            setattr(old, name, getattr(new, name) or getattr(old, name))
        self._amend(uid)
        self._await_results(old, old)
        self.attach(said.attachments, uid, old.at)
        return True

    def mark(self, fate: MessageMark) -> None:
        self._outbox.batch.message_marks.append(fate)
        self.count += self._was_stored and fate.id not in self._outbox.messages

    def called_by(self, message: Message, link: Link) -> None:
        """Remember whose tool calls these are, for the rows that will answer them."""
        for call in message.tool_calls:
            if call.result is None:
                self._callers[call.id] = Link(link.message, "result", 0, link.copy)

    def answer(self, result: ToolResult, at: float) -> Link | None:
        """The first result of a call is kept, since copies of it may be shortened."""
        link, waiting = self._callers.pop(result.call_id, None), self._unanswered.get(result.call_id)
        if waiting:
            caller = waiting.pop()
            if not waiting:
                del self._unanswered[result.call_id]
            message = self._amend(caller) if isinstance(caller, str) else caller
            for call in message.tool_calls if message else ():
                if message and call.id == result.call_id and call.result is None:
                    call.result, call.failed = result.text, result.failed
                    self._outbox.messages[message.id] = message
                    link = Link(message.id, "result")
                    break
        if link and result.attachments:
            self.attach(result.attachments, link.message, at)
        return link

    def attach(self, attachments: list[Attachment], uid: str, at: float, session: str | None = None) -> None:
        for attachment in attachments:
            self._files.attach(attachment, session or self._session, uid, at)

    def _await_results(self, part: Message, whole: Message) -> None:
        for call in part.tool_calls:
            if call.result is None:
                self._unanswered.setdefault(call.id, []).append(whole)

    def _amend(self, uid: str) -> Message | None:
        if message := self._stored(uid):
            self.count += message is not self._latest and uid not in self._outbox.messages
            self._outbox.messages[uid] = message
        return message

    def _stored(self, uid: str | None) -> Message | None:
        if self._latest and self._latest.id == uid:
            return self._latest
        if uid in self._outbox.messages:
            return self._outbox.messages[uid]
        if uid and uid not in self._amended:
            self._outbox.wait()
            self._amended[uid] = self._ledger.message(uid)
        return self._amended.get(uid or "")
