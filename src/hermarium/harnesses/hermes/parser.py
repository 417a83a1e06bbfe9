"""What a row of Hermes' `messages` table means."""

from typing import Any

import msgspec
from msgspec.structs import replace

from hermarium.codec import dumps, json_object, loads
from hermarium.harnesses import inline
from hermarium.harnesses.hermes import wrappers
from hermarium.harnesses.hermes.added_text import REPLY
from hermarium.harnesses.hermes.deliveries import split_deliveries
from hermarium.harnesses.hermes.lineage import Head, link_of
from hermarium.harnesses.hermes.media import cache_path
from hermarium.harnesses.hermes.origins import origin_of_session
from hermarium.harnesses.hermes.summaries import split_summaries
from hermarium.harnesses.hermes.surfaces import channel_of, delivers_files, surface_of
from hermarium.harnesses.parsing import ParsedMessage, ParsedRow, Parser, ParserState, ToolResult, said
from hermarium.harnesses.records import notice
from hermarium.harnesses.source import Attachment
from hermarium.model import COMPACTION, Message, Relation, Row, Session, ToolCall

PARTS_MARK = "\0json:"  # Content that is a list of parts, not plain text.
_LOOP_WARNING = "\n\n[Tool loop "  # Hermes puts it after the JSON of a failure that repeats.
_NOTICE_KINDS: dict[Any, str] = {"async_delegation_complete": "subagent", "process_complete": "process"}
_TYPED_KINDS = (None, "steer", "skill_invocation")  # The values of `display_kind` that hold a person's words.


class _Outcome(msgspec.Struct):
    error: Any = None
    exit_code: Any = None
    success: Any = None


_decode_outcome = msgspec.json.Decoder(_Outcome).decode


class _State(ParserState):
    prompted: bool = False


class HermesParser(Parser):
    replays = True
    state: _State

    @classmethod
    def relation_to(cls, session: Session, parent: Session) -> Relation | None:
        own, its = (json_object(each.fields) | {"id": each.id} for each in (session, parent))
        if own.get("parent_session_id") != parent.id:  # The reader found the link elsewhere than in the record.
            return session.relation
        return link_of(Head.of(own, 0), Head.of(its, 0))[1]

    @classmethod
    def quote_in(cls, row: Row) -> str | None:
        found = REPLY.pattern.search(row.content or "") if row.role == "user" else None
        return found["quote"] if found else None

    @classmethod
    def file_key(cls, path: str) -> str:
        return cache_path(path) or path

    def begin(self) -> _State:
        record = json_object(self.session.fields)
        session = self.session = replace(self.session, channel=channel_of(record) if record else self.session.channel)
        origin = origin_of_session(session, record)
        self._unwrapper = wrappers.Unwrapper(session, origin, self.documents)
        self._merged_at = session.started_at if session.merged else None
        self._delivers = delivers_files(session.channel) or (
            origin is not None and surface_of(session.channel) == "local"
        )
        delegated = "subagent" in (session.relation, session.channel)
        self._first_prompt_kind = "cron" if session.channel == "cron" else "brief" if delegated else None
        return _State()

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        role, at, text = row.role, row.at, row.content or ""
        fields: dict[str, Any] = loads(row.fields)
        images: list[Attachment] = []
        if text.startswith(PARTS_MARK):
            images = inline.named_in(parts_in(text), "inbound" if role == "user" else "outbound")
            text = text_of_parts(text)
        if at == self._merged_at:
            message = Message(
                role="human" if role == "user" else "bot", text=text, at=at, repeated=self.session.repeats
            )
            return ParsedRow(said(message))
        if role == "tool":
            text, steers = wrappers.split_steering(text)
            call_id, call_uid = str(fields.get("tool_call_id", "")), fields.get("tool_call_uid")
            says = [replace(each, aside=True) for steer in steers for each in self._unwrapper.unwrap(steer, at)]
            return ParsedRow(says, [ToolResult(call_id, text, has_failed(text), images, call_uid)])
        if role not in ("user", "assistant", "system"):
            return ParsedRow()
        summaries, text = split_summaries(text, bool(fields.get("_compressed_summary")))
        says = [ParsedMessage(notice(COMPACTION, summary, at)) for summary in summaries]
        if not summaries or text or "tool_calls" in fields:
            says += self._says(role, text, at, fields, images)
        found = ParsedRow(says)
        if "message_uid" in fields:
            found.uid, found.absorbed = str(fields["message_uid"]), loads(fields.get("absorbed_message_uids", "[]"))
            found.call_uids = json_object(fields.get("tool_call_uids"))
        return found

    def _says(
        self, role: str, text: str, at: float, fields: dict[str, Any], images: list[Attachment]
    ) -> list[ParsedMessage]:
        kind = fields.get("display_kind")
        if "display_metadata" in fields and json_object(fields["display_metadata"]).get("model_only"):
            kind = kind or "hidden"
        if role == "assistant" and text:
            kind = kind or self._unwrapper.reply_notice(text)
        if role == "assistant" and (kind is None or "tool_calls" in fields):
            return [self._reply(text, at, fields, images)]
        if role == "user" and not self.state.prompted:
            self.state.prompted, kind = True, self._first_prompt_kind or kind
        if role != "user" or kind not in _TYPED_KINDS:
            message = notice(_NOTICE_KINDS.get(kind, str(kind or "system")), wrappers.without_preamble(text), at)
            return [ParsedMessage(message, wrappers.identity(text), images)]
        says = self._unwrapper.unwrap(text, at, observed="observed" in fields)
        main = next(said for said in says if not said.aside)
        main.message.recall = main.message.recall or wrappers.recall_in(str(fields.get("api_content", "")))
        main.attachments = _paired(list(main.attachments), images)
        return says

    def _reply(self, text: str, at: float, fields: dict[str, Any], images: list[Attachment]) -> ParsedMessage:
        reasoning = fields.get("reasoning") or fields.get("reasoning_content")
        finish_reason = fields.get("finish_reason")
        words, files = split_deliveries(text, delivered=self._delivers)
        message = Message(
            role="bot",
            text=words,
            at=at,
            reasoning=reasoning and str(reasoning),
            finish_reason=finish_reason and str(finish_reason),
            tool_calls=tool_calls_in(fields["tool_calls"]) if "tool_calls" in fields else [],
        )
        return ParsedMessage(message, text, files + images)


def parts_in(content: str) -> Any:
    """Content as the model was sent it: a list of parts, or plain text."""
    try:
        return loads(content.removeprefix(PARTS_MARK)) if content.startswith(PARTS_MARK) else content
    except ValueError:
        return content.removeprefix("\0")


def text_of_parts(content: str) -> str:
    parts = parts_in(content)
    if isinstance(parts, dict):
        parts = parts["content"] if isinstance(parts.get("content"), list) else [parts]
    texts = [
        part.get("text") if isinstance(part, dict) else part for part in (parts if isinstance(parts, list) else [parts])
    ]
    return "\n".join(text for text in texts if isinstance(text, str))


def tool_calls_in(column: Any) -> list[ToolCall]:
    try:
        calls = loads(column)
    except ValueError, TypeError:
        return [ToolCall("", "unreadable", str(column))]
    found = []
    for call in calls if isinstance(calls, list) else [calls]:
        if isinstance(call, dict):
            function = call["function"] if isinstance(call.get("function"), dict) else call
            arguments = function.get("arguments", "")
            call_id, name = call.get("id") or call.get("call_id") or "", function.get("name") or "unknown"
            found.append(
                ToolCall(str(call_id), str(name), arguments if isinstance(arguments, str) else dumps(arguments))
            )
    return found


def has_failed(result: str) -> bool:
    try:
        outcome = _decode_outcome(result.partition(_LOOP_WARNING)[0])
    except ValueError, RecursionError:
        return result.startswith("Error")
    return bool(outcome.error or outcome.exit_code or outcome.success is False)


def _paired(named: list[Attachment], images: list[Attachment]) -> list[Attachment]:
    """A row with parts names each image's path in its text, and holds their bytes in the same order."""
    paths = [each for each in named if each.media_type == wrappers.ATTACHED_IMAGE]
    if len(paths) != len(images):
        return named + images
    for path, image in zip(paths, images, strict=True):
        path.sha256, path.media_type = image.sha256, image.media_type
    return named
