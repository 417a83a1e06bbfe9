"""Groups sessions into lineages: a session, and those that begin with a copy of it or of each other."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol


class _Linked(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def copies_from(self) -> str | None: ...


def lineages_of[T: _Linked](sessions: Iterable[T]) -> list[list[T]]:
    """In the order of their first members among `sessions`. In each, a parent comes before its children."""
    by_id = {session.id: session for session in sessions}
    children = defaultdict[str | None, list[T]](list)
    for session in sorted(by_id.values(), key=lambda each: each.id):
        children[session.copies_from].append(session)
    lineages, placed = [], set[str]()
    for session in by_id.values():
        if session.id in placed:
            continue
        root, climbed = session, {session.id}
        while root.copies_from in by_id and root.copies_from not in climbed:  # Links may go round in a circle.
            root = by_id[root.copies_from]
            climbed.add(root.id)
        lineage = [root]
        for member in lineage:
            lineage += [child for child in children.get(member.id, ()) if child is not root]
        placed.update(member.id for member in lineage)
        lineages.append(lineage)
    return lineages
