"""The shape of a session's calls, without their text: each context is a chain of nodes, and chains share prefixes."""

from collections.abc import Hashable, Iterator
from typing import Literal

from msgspec import Struct

from hermarium.model import Call, Link, Usage
from hermarium.sync.capture.calls import Details

Fidelity = Literal["exact", "partial", "reconstructed"]


class Node(Struct, eq=False, gc=False):
    """One captured message, or what a row says, with the rows that answer its tool calls."""

    parent: Node | None
    depth: int
    key: Hashable  # Equal for the copies of a node in other chains.
    part: str | None = None
    row: int = -1
    links: list[Link] = []
    results: list[int] = []
    shares_row: bool = False  # The row's own text is not this node's alone.


class Attempt(Struct, gc=False):
    call: Call
    details: Details


class Step(Struct, eq=False, kw_only=True, gc=False):
    """One call. `system` and `tools` are ids of parts if it was captured, and packed prompts if not."""

    at: float
    tip: Node | None
    system: str | bytes | None = None
    tools: str | bytes | None = None
    number: int = 0
    turn: int = 0
    fidelity: Fidelity = "reconstructed"
    purpose: str = "main"
    reply: Node | None = None  # What it answered, as stored.
    attempts: list[Attempt] = []
    previous: Step | None = None  # The call whose context this one goes on from.
    summaries: Hashable = None  # Stands for the compaction summaries in its context.
    undone: bool = False

    @property
    def message(self) -> str | None:
        return self.reply.links[-1].message if self.reply else None

    @property
    def usage(self) -> Usage | None:
        return self.attempts[-1].call.usage if self.attempts else None

    @property
    def failed(self) -> bool:
        return bool(self.attempts) and self.attempts[-1].call.failed


class Turn(Struct, eq=False, gc=False):
    at: float
    message: str | None  # The one that started it, if Hermes stored it.
    steps: list[Step] = []


class Outline(Struct):
    turns: list[Turn]
    steps: list[Step]


def depth_of(node: Node | None) -> int:
    return node.depth if node else 0


def back_from(tip: Node | None, stop: Node | None = None) -> Iterator[Node]:
    while tip and tip is not stop:
        yield tip
        tip = tip.parent


def chain(tip: Node | None, after: Node | None = None) -> list[Node]:
    return list(back_from(tip, after))[::-1]


def fork_of(one: Node | None, other: Node | None) -> Node | None:
    """The last node that two chains share."""
    while one and other and one is not other:
        one, other = (one.parent, other) if one.depth >= other.depth else (one, other.parent)
    return one and other


def comparable(step: Step) -> Step | None:
    """The previous call, unless only one of the two was captured, so that their nodes have nothing in common."""
    previous = step.previous
    return previous if previous and bool(previous.attempts) == bool(step.attempts) else None


def is_rewritten(step: Step) -> bool:
    """Whether its messages are not simply the previous call's with more appended."""
    previous = comparable(step)
    return previous is not None and fork_of(previous.tip, step.tip) is not previous.tip
