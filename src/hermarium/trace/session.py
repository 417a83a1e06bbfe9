"""One session, opened for tracing: its outline, and the text of whichever calls are asked about."""

from collections.abc import Sequence
from functools import cached_property

from hermarium.errors import NotFound
from hermarium.history.bots import bot_row_id
from hermarium.model import Usage
from hermarium.trace import blocks
from hermarium.trace.assemble import outline_of
from hermarium.trace.blocks import Block, Item
from hermarium.trace.contents import Contents
from hermarium.trace.outline import Node, Step, Turn, comparable, is_rewritten
from hermarium.vault import View
from hermarium.vault.queries.old_ids import current_id
from hermarium.vault.queries.sessions import StoredSession, children_of, find_session, parent_of, record_of


class Trace:
    def __init__(self, view: View, session_id: str, bot: str | None = None) -> None:
        self.view, self.session = view, find_session(view, session_id, bot_row_id(view, bot))
        outline = outline_of(view, self.session)
        self.turns, self.steps = outline.turns, outline.steps
        self.contents = Contents(view, self.session, self.model_at)
        self._items: dict[Node, list[Item]] = {}
        self._systems: dict[object, list[Block]] = {}
        self._schemas: dict[object, list[Block]] = {}

    def step(self, number: int) -> Step:
        if not 1 <= number <= len(self.steps):
            raise NotFound(f"There is no call {number}: session {self.session.id} has {len(self.steps)}.")
        return self.steps[number - 1]

    def turn(self, number: int) -> Turn:
        if not 1 <= number <= len(self.turns):
            raise NotFound(f"There is no turn {number}: session {self.session.id} has {len(self.turns)}.")
        return self.turns[number - 1]

    def step_behind(self, message: str) -> Step | None:
        """The call that produced a message. For one that only the gateway saw, the last call before it."""
        message = current_id(self.view, self.view.messages, message, self.session.bot_id)
        if step := next((step for step in self.steps if step.message == message), None):
            return step
        if turn := next((turn for turn in self.turns if turn.message == message and turn.steps), None):
            return turn.steps[0]
        self.contents.load_messages([message])
        if (found := self.contents.messages.get(message)) is None:
            raise NotFound(f"There is no message {message!r}.")
        return next((step for step in reversed(self.steps) if step.at <= found.at), None)

    def items(self, nodes: Sequence[Node]) -> list[Item]:
        if unread := [node for node in nodes if node not in self._items]:
            self.contents.load(unread)
            self._items |= {node: list(map(blocks.item_of, self.contents.sent([node]))) for node in unread}
        return [item for node in nodes for item in self._items[node]]

    def system(self, step: Step) -> list[Block]:
        if step.system not in self._systems:
            text = blocks.system_text(self.contents.system(step.system))
            self._systems[step.system] = blocks.sections(text, "system")
        return self._systems[step.system]

    def schemas(self, step: Step) -> list[Block]:
        if step.tools not in self._schemas:
            self._schemas[step.tools] = blocks.schemas(self.contents.tools(step))
        return self._schemas[step.tools]

    def is_compacted(self, step: Step) -> bool:
        """Whether a compaction rewrote the context just before this call."""
        if step.summaries is None or step.purpose != "main":
            return False
        if previous := comparable(step):
            return step.summaries != previous.summaries and is_rewritten(step)
        if step.previous:
            return step.previous.summaries is None
        return self.session.relation == "continuation"

    def model_at(self, at: float) -> str | None:
        """Hermes names one model for a session, but from 0.19 it notes when it first and last used each."""
        spans = [(each.first_at, each.last_at, each.model) for each in self.usage if not each.task]
        # A span inside another is a switch and a switch back, so of two that hold the moment the shorter counts.
        nearest = [
            (max(first - at, at - last, 0), last - first, model) for first, last, model in spans if first and last
        ]
        return min(nearest)[-1] if nearest else None

    @cached_property
    def usage(self) -> list[Usage]:
        """The harness's own totals."""
        return record_of(self.view, self.session).usage

    @cached_property
    def children(self) -> list[StoredSession]:
        return children_of(self.view, self.session)

    @cached_property
    def relatives(self) -> list[StoredSession]:
        """The session that this one came from, and those that its conversation goes on in."""
        parent = parent_of(self.view, self.session)
        return [*filter(None, [parent]), *(child for child in self.children if child.relation == "continuation")]
