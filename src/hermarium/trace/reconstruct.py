"""Works out a session's calls from its rows: each reply came from one, whose context was the rows before it."""

from collections.abc import Container, Sequence

from hermarium.model import Link, RowLinks
from hermarium.trace.outline import Node, Step, Turn, depth_of

_REPLIES = ("bot", "call")


def turns_of(
    rows: Sequence[RowLinks], prompts: Sequence[tuple[str, int, bytes]], repeated: Container[str]
) -> list[Turn]:
    """`repeated` messages were written by tidy, and came from no model."""
    walk = _Walk(repeated)
    prompts = _from_their_contexts(prompts, rows)
    # The first version that we saw is the best guess for the rows before it.
    walk.prompts = {kind: text for kind, _, text in reversed(prompts)}
    later = list(reversed(prompts))
    for row in rows:
        while later and later[-1][1] <= row.number:
            kind, _, walk.prompts[kind] = later.pop()
        walk.add(row)
    return walk.turns


def _from_their_contexts(
    prompts: Sequence[tuple[str, int, bytes]], rows: Sequence[RowLinks]
) -> list[tuple[str, int, bytes]]:
    """Compression is what changes a prompt, so a later version begins where a context opened after we last looked."""
    openings, moved, seen = [row.number for row in rows if row.opens], [], set()
    for index, (kind, first_row, text) in enumerate(prompts):
        until = next((row for other, row, _ in prompts[index + 1 :] if other == kind), float("inf"))
        opened = (number for number in openings if first_row <= number < until)
        moved.append((kind, next(opened, first_row) if kind in seen else first_row, text))
        seen.add(kind)
    return sorted(moved, key=lambda prompt: prompt[1])


class _Walk:
    def __init__(self, repeated: Container[str]) -> None:
        self.turns: list[Turn] = []
        self.prompts: dict[str, bytes] = {}
        self._repeated = repeated
        self._tip: Node | None = None
        self._replies: dict[str, Node] = {}
        self._summary: str | None = None
        self._before_undone: list[Node | None] = []

    def add(self, row: RowLinks) -> None:
        if row.opens:
            self._tip, self._before_undone = None, []
        said = [link for link in row.said if link.held_at is None]
        if said:
            self._leave_undone(row)
        self._take_results(row)
        if len(said) > 1 and any(link.kind in _REPLIES for link in said) and said[0].kind != "summary":
            for link in said:
                self._append(row, [link], shares_row=True)
        elif said:
            self._append(row, said, shares_row=len(said) < len(row.links) and row.links[0].kind == "result")
        for link in row.links:
            if link.held_at is not None:
                self._append(row, [link], shares_row=True)

    def _leave_undone(self, row: RowLinks) -> None:
        """Undone rows were in the context of the calls among them, and of none after."""
        if row.undone:
            self._before_undone = self._before_undone or [self._tip]
        elif self._before_undone:
            self._tip = self._before_undone.pop()

    def _take_results(self, row: RowLinks) -> None:
        for link in row.links:
            if link.kind == "result" and link.message in self._replies:
                self._replies[link.message].results.append(row.number)
            elif link.kind == "result" and not link.message and self._tip:
                self._tip.results.append(row.number)

    def _append(self, row: RowLinks, links: list[Link], *, shares_row: bool) -> None:
        last, context = links[-1], self._tip
        depth = depth_of(context) + 1
        node = self._tip = Node(context, depth, last.message, row=row.number, links=links, shares_row=shares_row)
        if links[0].kind == "summary":
            self._summary = links[0].message
        if last.kind in _REPLIES:
            self._replies[last.message] = node
        if last.copy or last.message in self._repeated:
            return
        if last.kind in _REPLIES:
            self.turns = self.turns or [Turn(row.at, None)]
            step = Step(at=row.at, tip=context, reply=node, summaries=self._summary, undone=row.undone)
            step.system, step.tools = self.prompts.get("system"), self.prompts.get("tools")
            self.turns[-1].steps.append(step)
        elif last.kind == "human" or (last.kind == "notice" and self._is_between_turns()):
            if self.turns and not self.turns[-1].steps and context and context.links[-1].kind == "notice":
                self.turns.pop()  # The notice only led up to these words.
            self.turns.append(Turn(row.at, last.message))

    def _is_between_turns(self) -> bool:
        if not self.turns:
            return True
        reply = self.turns[-1].steps[-1].reply if self.turns[-1].steps else None
        return reply is not None and reply.links[-1].kind == "bot" and not reply.results
