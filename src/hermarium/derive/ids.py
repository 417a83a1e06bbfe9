"""Gives messages ids that follow from their rows, and never from parsed text."""

from hermarium.codec import stable_id, timed_id
from hermarium.model import Row


class RowIds:
    """The id of each row's main message, for one session's rows in order.

    Hermes gives a row a new key whenever it rewrites the session, but keeps its time and its role. So those name it,
    with its turn among the rows that share both. Two vaults then agree even if only one saw the row before a `/retry`.
    """

    def __init__(self, session: str, *, keys_last: bool) -> None:
        self._session, self._keys_last = session, keys_last
        self._turns = dict[tuple[float, str], int]()
        self._earlier_turns = dict[tuple[float, str], list[int]]()

    def count(self, row: Row) -> None:
        if not self._keys_last:
            key = row.at, row.role
            self._turns[key] = self._turns.get(key, 0) + 1

    def of(self, row: Row) -> str:
        """For the row that was counted last."""
        if self._keys_last:
            return timed_id(row.at, self._session, row.key)
        turn = self._turns[key := (row.at, row.role)]
        main = timed_id(row.at, self._session, row.role, turn)
        for turns in self._earlier_turns.get(key, ()):
            if turns >= turn:  # A row of a rewrite may be new, and yet have a vanished row's time.
                main = beside(main, "again")
        return main

    def restart(self) -> None:
        """Rows have vanished, and what follows may be their rewrite."""
        for key, turns in self._turns.items():
            self._earlier_turns.setdefault(key, []).append(turns)
        self._turns.clear()


def beside(main: str, *place: object) -> str:
    """The id of another message of the same row, such as a notice or an earlier wording."""
    return main[:5] + stable_id(main, *place)[:13]


def file_id(message: str, path: str) -> str:
    return stable_id(message, path)


def loose_file_id(path: str) -> str:
    """For a cached file that no message names. It keeps the id if one does later."""
    return stable_id(path)
