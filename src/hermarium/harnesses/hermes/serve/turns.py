"""The rows that `hermes serve` gives, as messages, and the turn that one of them began."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from hermarium.codec import dumps, json_object
from hermarium.harnesses.hermes.parser import PARTS_MARK, HermesParser
from hermarium.harnesses.hermes.serve.channel import SOURCE, words_of
from hermarium.harnesses.hermes.serve.rest import Server
from hermarium.harnesses.parsing import ParsedMessage
from hermarium.harnesses.times import epoch
from hermarium.model import Message, Row, Session, ToolCall

# `api_content`, which holds recalled memory, is left unread.
_COLUMNS = ("tool_calls", "tool_call_id", "finish_reason", "display_kind", "display_metadata", "_compressed_summary")
_NEW_TURNS = ("subagent", "process", "cron")  # The notices with which Hermes begins a turn by itself.
_UNFINISHED = ("length", "incomplete")
_NO_WORDS = ("", "(empty)")


class LiveTurn(Struct):
    tools: list[ToolCall] = []
    reply: str | None = None
    followed: bool = False  # Another turn has begun since.

    @property
    def question(self) -> str | None:
        asked = [call for call in self.tools if call.name == "clarify" and call.result is None]
        return words_of(json_object(asked[-1].arguments)) if asked else None


def said_in(rows: Iterable[dict[str, Any]]) -> list[ParsedMessage]:
    """Tool calls carry their results."""
    session = Session(id="", channel=SOURCE, started_at=0)
    parser, says = HermesParser(session, None, lambda path: None), list[ParsedMessage]()
    for row in rows:
        parsed = parser.parse(_as_stored(row), None)
        for result in parsed.results:
            result.answer(call for said in reversed(says) for call in said.message.tool_calls)
        says += parsed.says
    return says


def stored_turn(server: Server, session: str, marker: str, rows_before: int) -> tuple[str, LiveTurn | None]:
    """The conversation's present id, and the turn. `rows_before` is a guess, which saves fetching the older ones."""
    for skip in dict.fromkeys((rows_before, 0)):
        present, rows = server.rows(session, skip)
        if turn := _turn_marked(said_in(rows), marker):
            break
    return present, turn


def _turn_marked(says: Sequence[ParsedMessage], marker: str) -> LiveTurn | None:
    """Found by text, since compression renumbers rows and a queue merges them."""
    messages = iter(said.message for said in says if not said.aside)
    if not any(message.role == "human" and marker in message.text for message in messages):
        return None
    turn, begun, prompted = LiveTurn(), "", False
    for message in messages:
        if message.role == "human" or message.kind in _NEW_TURNS or (message.role == "notice" and turn.reply):
            turn.followed = True
            break
        if message.role == "notice":
            prompted = True
        elif message.tool_calls:
            turn.tools += message.tool_calls
            turn.reply, begun, prompted = None, "", False
        elif message.finish_reason in _UNFINISHED:
            begun += message.text
        elif _is_answer(message, prompted):
            turn.reply = begun + message.text
    return turn


def is_mid_turn(says: Sequence[ParsedMessage]) -> bool:
    """Also true for good after a turn that failed."""
    return bool(says) and (says[-1].message.role != "bot" or bool(says[-1].message.tool_calls))


def _is_answer(message: Message, prompted: bool) -> bool:
    """Hermes gives no finish reason to its own words about a broken turn, nor to a summing-up that it asked for."""
    if message.text.strip() in _NO_WORDS:
        return False
    return bool(message.finish_reason) or (prompted and not message.text.startswith("Operation interrupted"))


def _as_stored(row: dict[str, Any]) -> Row:
    """The server has decoded the columns that hold JSON."""
    content = row.get("content")
    text = content if isinstance(content, str | None) else PARTS_MARK + dumps(content)
    fields = {
        name: dumps(value) if isinstance(value, list | dict) else value for name in _COLUMNS if (value := row.get(name))
    }
    return Row(
        key="", at=epoch(row.get("timestamp")) or 0.0, role=str(row.get("role")), content=text, fields=dumps(fields)
    )
