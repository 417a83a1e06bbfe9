"""Exact evidence of copies, which comes before any alignment."""

from collections.abc import Sequence

from hermarium.derive.alignment.matching import Item


class Evidence:
    """What each uid in a lineage stands for.

    Hermes 0.22 gives a copy its original's `message_uid`. It also gave each older row a uid of its own, copies
    included. So an unknown uid proves that a row is new only once the lineage has shown one that was kept.
    """

    def __init__(self) -> None:
        self._by_uid: dict[str, Sequence[Item]] = {}
        self._by_identity: dict[tuple[str, int], Sequence[Item]] = {}
        self.keeps_uids = False

    def originals_of(self, item: Item) -> Sequence[Item]:
        """Nothing, if the item is no proven copy."""
        own = self._by_uid.get(item.uid or "", ())
        if item.absorbed and item.kind != "summary":
            return self._of_joined(item, own)
        # Two people can say "ok" in one second, and Hermes' hash doesn't tell them apart.
        if not own and item.identity and item.kind != "human":
            return self._by_identity.get((item.identity, item.signature), ())
        if own and (own[0].kind == "summary") != (item.kind == "summary"):
            return ()
        self.keeps_uids |= bool(own)
        return own

    def knows(self, uid: str | None) -> bool:
        return uid in self._by_uid

    def note(self, item: Item, originals: Sequence[Item]) -> None:
        if item.uid:
            self._by_uid[item.uid] = originals or [item]
        if item.identity:
            self._by_identity[item.identity, item.signature] = originals or [item]

    def _of_joined(self, item: Item, own: Sequence[Item]) -> Sequence[Item]:
        """A row that has absorbed others is a copy only if we have all of its words."""
        parts = [own, *(self._by_uid.get(uid, ()) for uid in item.absorbed)]
        spoken = {each.message: each for part in parts for each in part if each.kind != "summary"}
        same = [each for each in spoken.values() if each.signature == item.signature]
        return same[:1] or (list(spoken.values()) if all(parts) else ())
