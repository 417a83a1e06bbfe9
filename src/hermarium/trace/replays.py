"""Which calls sent a node again."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator

from hermarium.trace.outline import Node, Step, back_from, fork_of


def sendings(steps: Iterable[Step]) -> Counter[Node]:
    """For each node, how many of the calls had it in their context."""
    counts = Counter(step.tip for step in steps if step.tip)
    nodes: dict[Node, None] = {}
    for tip in list(counts):
        for node in back_from(tip):
            if node in nodes:
                break
            nodes[node] = None
    for node in sorted(nodes, key=lambda node: -node.depth):
        if node.parent:
            counts[node.parent] += counts[node]
    return counts


def holders(steps: Iterable[Step], keys: Container[Hashable]) -> int:
    """How many of the calls had in their context a node with one of the keys."""
    holds: dict[Node | None, bool] = {None: False}
    count = 0
    for step in steps:
        node, unknown = step.tip, []
        while node not in holds:
            assert node is not None
            unknown.append(node)
            if node.key in keys:
                holds[node] = True
            else:
                node = node.parent
        for each in unknown:
            holds[each] = holds[node]
        count += holds[node]
    return count


def rewritten_nodes(steps: Iterable[Step]) -> Iterator[Node]:
    """The nodes that captured calls sent in place of those of the call before them."""
    for step in steps:
        before = step.previous.tip if step.previous else None
        if step.attempts and (fork := fork_of(before, step.tip)) is not before:
            yield from back_from(step.tip, fork)
