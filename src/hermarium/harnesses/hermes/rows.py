"""What a row of Hermes' `messages` table means."""

from collections.abc import Sequence
from typing import Any

import msgspec

from hermarium.codec import dumps, json_object, loads
from hermarium.harnesses import inline
from hermarium.harnesses.hermes import wrappers
from hermarium.harnesses.hermes.deliveries import split_deliveries
from hermarium.harnesses.hermes.lineage import Place
from hermarium.harnesses.hermes.surfaces import delivers_files, surface_of
from hermarium.harnesses.source import Attachment, ParsedMessage, ParsedRow, ToolResult
from hermarium.harnesses.times import epoch
from hermarium.model import COMPACTION, Message, Row, RowStatus, Session, ToolCall

PARTS_MARK = "\0json:"  # Content that is a list of parts, not plain text.
_TYPED_KINDS = (None, "steer", "skill_invocation")  # The values of `display_kind` that hold a person's words.


class _Outcome(msgspec.Struct):
    error: Any = None
    exit_code: Any = None
    success: Any = None


_decode_outcome = msgspec.json.Decoder(_Outcome).decode


class RowReader:
    def __init__(
        self,
        columns: Sequence[str],
        session: Session,
        place: Place,
        first_prompt: int | None,
        read: wrappers.ReadCached,
        *,
        repeats: bool = False,
    ) -> None:
        """With `repeats`, the rows that tidy put in a merged session say nothing that isn't stored elsewhere."""
        self._merged_at, self._repeats = session.started_at if session.merged else None, repeats
        self._read = read
        self._columns, self._origin, self._first_prompt = columns, place.origin, first_prompt
        self._first_prompt_kind = "cron" if session.channel == "cron" else "brief"
        self._delivers_files = delivers_files(session.channel)
        self._local = surface_of(session.channel) == "local"
        self._last_at = session.started_at

    def entry(self, values: Sequence[Any]) -> ParsedRow:
        row_id, role, raw, at, active, compacted, *rest = values
        if not (type(at) is float and 0 < at < 4e9):
            at = epoch(at) or self._last_at
        self._last_at = at
        fields = {name: value for name, value in zip(self._columns, rest, strict=True) if value}
        status: RowStatus = "live" if active else "compacted" if compacted else "undone"
        content = None if raw is None else raw.decode("utf-8", "replace")
        text = content or ""
        images: list[Attachment] = []
        if text.startswith(PARTS_MARK):
            content, images = inline.take_out(text, "inbound" if role == "user" else "outbound")
            text = text_of_parts(content)
        entry = ParsedRow(
            Row(key=str(row_id), at=at, role=str(role), content=content, fields=dumps(fields), status=status)
        )
        if at == self._merged_at:
            message = Message(role="human" if role == "user" else "bot", text=text, at=at, repeated=self._repeats)
            entry.says = [ParsedMessage(message)]
        elif role == "tool":
            text, steers = wrappers.split_steering(text)
            entry.results = [ToolResult(str(fields.get("tool_call_id", "")), text, has_failed(text), images)]
            entry.says = [ParsedMessage(Message(role="human", text=steer, at=at), aside=True) for steer in steers]
        elif role in ("user", "assistant", "system"):
            summaries, text = wrappers.split_summaries(text, bool(fields.get("_compressed_summary")))
            for summary in summaries:
                entry.says.append(ParsedMessage(Message(role="notice", kind=COMPACTION, text=summary, at=at)))
            if not summaries or text or "tool_calls" in fields:
                entry.says += self._says(row_id, role, text, at, fields, images)
        return entry

    def _says(
        self, row_id: int, role: str, text: str, at: float, fields: dict[str, Any], images: list[Attachment]
    ) -> list[ParsedMessage]:
        kind = fields.get("display_kind")
        if "display_metadata" in fields and json_object(fields["display_metadata"]).get("model_only"):
            kind = kind or "hidden"
        if role == "assistant" and (kind is None or "tool_calls" in fields):
            return [self._reply(text, at, fields, images)]
        if row_id == self._first_prompt:
            kind = self._first_prompt_kind
        if role != "user" or kind not in _TYPED_KINDS:
            notice = Message(role="notice", kind=str(kind or "system"), text=wrappers.without_preamble(text), at=at)
            return [ParsedMessage(notice, wrappers.identity(text), images)]
        says = wrappers.unwrap(text, at, self._origin, self._read, observed="observed" in fields, local=self._local)
        main = next(said for said in says if not said.aside)
        main.message.recall = main.message.recall or wrappers.recall_in(str(fields.get("api_content", "")))
        _pair(main.attachments, images)
        return says

    def _reply(self, text: str, at: float, fields: dict[str, Any], images: list[Attachment]) -> ParsedMessage:
        reasoning, finish_reason = (
            fields.get("reasoning") or fields.get("reasoning_content"),
            fields.get("finish_reason"),
        )
        message = Message(
            role="bot",
            text=text,
            at=at,
            reasoning=reasoning and str(reasoning),
            finish_reason=finish_reason and str(finish_reason),
            tool_calls=tool_calls_in(fields["tool_calls"]) if "tool_calls" in fields else [],
        )
        return ParsedMessage(message, None, split_deliveries(text, delivered=self._delivers_files)[1] + images)


def text_of_parts(content: str) -> str:
    try:
        parts = loads(content.removeprefix(PARTS_MARK))
    except ValueError:
        return content.removeprefix("\0")
    if isinstance(parts, dict):
        parts = parts["content"] if isinstance(parts.get("content"), list) else [parts]
    texts = [
        part.get("text") if isinstance(part, dict) else part for part in (parts if isinstance(parts, list) else [parts])
    ]
    return "\n".join(text for text in texts if isinstance(text, str))


def tool_calls_in(column: Any) -> list[ToolCall]:
    try:
        calls = loads(column)
    except (ValueError, TypeError):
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
        outcome = _decode_outcome(result)
    except (ValueError, RecursionError):
        return result.startswith("Error")
    return bool(outcome.error or outcome.exit_code or outcome.success is False)


def _pair(named: list[Attachment], images: list[Attachment]) -> None:
    """A row with parts names each image's path in its text, and holds their bytes in the same order."""
    if not images:
        return
    paths = [each for each in named if each.media_type == wrappers.ATTACHED_IMAGE]
    if len(paths) != len(images):
        named += images
        return
    for path, image in zip(paths, images, strict=True):
        path.data, path.media_type = image.data, image.media_type
