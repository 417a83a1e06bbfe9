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

    def next(self, row: Row) -> str:
        if self._keys_last:
            return timed_id(row.at, self._session, row.key)
        turn = self._turns[row.at, row.role] = self._turns.get((row.at, row.role), 0) + 1
        return timed_id(row.at, self._session, row.role, turn)

    def restart(self) -> None:
        """Rows have vanished, and what follows may be their rewrite."""
        self._turns.clear()


def beside(main: str, *place: object) -> str:
    """The id of another message of the same row, such as a notice or an earlier wording."""
    return main[:5] + stable_id(main, *place)[:13]


def file_id(message: str, path: str) -> str:
    return stable_id(message, path)


def loose_file_id(path: str) -> str:
    """For a cached file that no message names. It keeps the id if one does later."""
    return stable_id(path)
