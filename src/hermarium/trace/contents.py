"""Fetches the text behind an outline's nodes, in the shape in which it was sent."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from hermarium.codec import loads, stable_id
from hermarium.errors import NotFound
from hermarium.harnesses import inline
from hermarium.harnesses.hermes.requests import as_sent
from hermarium.model import Message, Row, ToolCall
from hermarium.plugin import parts
from hermarium.sync.capture.calls import RequestParts
from hermarium.trace.blocks import system_text
from hermarium.trace.outline import Node, Step, chain
from hermarium.vault import View
from hermarium.vault.queries import traces
from hermarium.vault.queries.sessions import StoredSession

MISSING = "[not in the vault]"

Wire = dict[str, Any]  # A message of a request, in any of the API shapes.


class Contents:
    """Remembers what it has fetched. Name many nodes at once to `load`, and they cost one query."""

    def __init__(self, view: View, session: StoredSession, model_at: Callable[[float], str | None]) -> None:
        self._view, self._session, self._model_at = view, session, model_at
        self._sent: dict[Node, list[Wire]] = {}
        self._texts: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self.messages: dict[str, Message] = {}

    def load(self, nodes: Iterable[Node | None]) -> None:
        wanted = [node for node in dict.fromkeys(nodes) if node and node not in self._sent]
        self.load_values(node.part for node in wanted)
        self.load_messages(link.message for node in wanted for link in node.links)
        numbers = (number for node in wanted if not node.part for number in (node.row, *node.results))
        rows = traces.rows_numbered(self._view, self._session, numbers)
        for node in wanted:
            self._sent[node] = [self._wire(node.part)] if node.part else self._rebuilt(node, rows)

    def load_messages(self, uids: Iterable[str | None]) -> None:
        if wanted := [uid for uid in uids if uid and uid not in self.messages]:
            self.messages |= traces.messages_named(self._view, self._session.bot_id, wanted)

    def load_values(self, ids: Iterable[str | None]) -> None:
        found = traces.part_texts(self._view, self._session, (id for id in ids if id and id not in self._values))
        shells = {id: shell for id, text in found.items() if (shell := _shell_in(text))}
        self._load_texts(id for shell in shells.values() for id in parts.texts_needed(shell))
        self._values |= {id: parts.filled(shell, self._text) for id, shell in shells.items()}

    def sent(self, nodes: Sequence[Node]) -> list[Wire]:
        if any(node not in self._sent for node in nodes):
            self.load(nodes)
        return [message for node in nodes for message in self._sent[node]]

    def naming(self, nodes: Iterable[Node], call_ids: Iterable[str]) -> dict[str, list[Node]]:
        """For each tool call, the captured nodes that hold it or its result. It reads none of their long texts."""
        by_part = {node.part: node for node in nodes if node.part}
        shells = traces.part_texts(self._view, self._session, by_part)
        return {id: [by_part[part] for part, shell in shells.items() if f'"{id}"' in shell] for id in call_ids if id}

    def value(self, id: str | None) -> Any:
        if id and id not in self._values:
            self.load_values([id])
        return self._values.get(id or "")

    def system(self, source: str | bytes | None) -> Any:
        """Text, blocks of text, or a message, from a part's id or a packed prompt.

        It holds the bot's memory, skills and SOUL.md, and nothing marks where the last ends. So others get only a note.
        """
        system = self._unpacked(source) if isinstance(source, bytes) else self.value(source)
        if self._view.scope.owner or not system:
            return system
        note = f"[Only the owner may read the system prompt. This is version {stable_id(system_text(system))[:6]}.]"
        return {"role": system.get("role"), "content": note} if isinstance(system, dict) else note

    def tools(self, step: Step) -> list[Any] | None:
        if step.tools is None:
            return None
        if isinstance(step.tools, str):
            self._load_texts([step.tools])
        try:
            tools = loads(self._unpacked(step.tools) if isinstance(step.tools, bytes) else self._text(step.tools))
        except ValueError:
            return None
        tools = tools.get("tools") if isinstance(tools, dict) else tools
        return tools if isinstance(tools, list) else None

    def reply(self, step: Step) -> Message | None:
        """As the model gave it if it was captured, and with the results that Hermes stored."""
        self.load_messages([step.message])
        stored = self.messages.get(step.message or "")
        if not (said := self.value(step.attempts[-1].call.response) if step.attempts else None):
            return stored
        results = {call.id: call for call in stored.tool_calls} if stored else {}
        calls = [ToolCall(*call) for call in said["tool_calls"]]
        for call in calls:
            if call.id in results:
                call.result, call.failed = results[call.id].result, results[call.id].failed
        reasoning = said["reasoning"] or (stored.reasoning if stored else None)
        reply = Message(role="bot", text=said["text"], at=step.at, reasoning=reasoning, tool_calls=calls)
        reply.finish_reason = said["finish_reason"]
        return reply

    def request(self, step: Step, attempt: int | None = None) -> dict[str, Any]:
        """The body as sent. A reconstructed one is in the shape of Chat Completions."""
        if attempt is not None and not 1 <= attempt <= max(len(step.attempts), 1):
            raise NotFound(f"Call {step.number} has no attempt {attempt}.")
        if step.attempts:
            return self._captured_request(step.attempts[(attempt or 0) - 1].details.request)
        system, tools, reply = self.system(step.system), self.tools(step), self.reply(step)
        messages = [{"role": "system", "content": system}] * bool(system) + self.sent(chain(step.tip))
        model = (reply and reply.usage and reply.usage.model) or self._model_at(step.at) or self._session.model
        return {"model": model, "messages": self._with_images(messages)} | ({"tools": tools} if tools else {})

    def _captured_request(self, request: RequestParts) -> dict[str, Any]:
        stubs, tip = traces.part_stubs(self._view, self._session), request.messages
        ids: dict[str, None] = {}
        while tip in stubs and tip not in ids:
            ids[tip], tip = None, stubs[tip].parent
        self.load_values([*ids, request.rest, request.system])
        rest = self.value(request.rest) or {"body": {}, "messages": "messages", "system": "system"}
        messages = [self.value(id) for id in reversed(ids)]
        marks = request.marks if tip is None else []  # Their places are unknown in a chain that lacks its start.
        for index, _ in marks:
            messages[index] = deepcopy(messages[index])
        tools = self.tools(Step(at=0, tip=None, tools=request.tools))
        return parts.joined(rest, self.system(request.system), tools, messages, marks)

    def _load_texts(self, ids: Iterable[str]) -> None:
        self._texts |= traces.part_texts(self._view, self._session, (id for id in ids if id not in self._texts))

    def _text(self, id: str) -> str:
        return self._texts.get(id, MISSING)

    def _unpacked(self, packed: bytes) -> str:
        return self._view.unpacker([packed]).text(packed)

    def _wire(self, part: str) -> Wire:
        message = self._values.get(part)
        return message if isinstance(message, dict) else {"role": "user", "content": message or MISSING}

    def _rebuilt(self, node: Node, rows: dict[int, Row]) -> list[Wire]:
        row, last = rows[node.row], node.links[-1]
        sent = as_sent(row)
        said = [self.messages.get(link.message) for link in node.links]
        text = "\n\n".join(message.text if message else MISSING for message in said)
        content = None if node.shares_row or row.forgotten else sent.content
        if last.kind not in ("bot", "call"):
            role = row.role if row.role in ("assistant", "system") and last.held_at is None else "user"
            return [{"role": role, "content": content or text}]
        calls = said[-1].tool_calls if said[-1] else []
        # One reply may span several rows, so its message counts unless the row is known to say more.
        own_words = last.copy or len(said) > 1 or sent.reworded
        reply: Wire = {"role": "assistant", "content": (own_words and content) or text}
        if calls:
            reply["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
                for call in calls
                for arguments in [sent.arguments.get(call.id, call.arguments) if call.id else call.arguments]
            ]
        answers = {each.answers: each.content for each in (as_sent(rows[number]) for number in node.results)}
        results = [(call.id, answers.get(call.id) or call.result) for call in calls]
        return [reply, *({"role": "tool", "tool_call_id": id, "content": r} for id, r in results if r is not None)]

    def _with_images(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_images(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_images(item) for item in value]
        return inline.put_back(value, self._blob) if isinstance(value, str) else value

    def _blob(self, sha256: str) -> bytes | None:
        kept = traces.has_blob(self._view, self._session.bot_id, sha256)
        return b"".join(self._view.vault.blobs.read(sha256)) if kept else None


def _shell_in(text: str) -> list[Any] | None:
    """A gateway may deliver any text as a part."""
    with suppress(ValueError):
        return shell if isinstance(shell := loads(text), list) else None
    return None
