"""The groups that the owner has turned down."""

from collections.abc import Iterable, Sequence

import msgspec

from hermarium import disk
from hermarium.codec import dumps
from hermarium.errors import HermariumError
from hermarium.tidy import places
from hermarium.tidy.grouping.conversations import Candidate
from hermarium.vault import Vault


def dismissed(vault: Vault) -> list[set[str]]:
    """Oldest first, each as its conversations' ids."""
    path = places.dismissed(vault)
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=list[set[str]]) if path.exists() else []
    except ValueError as error:
        raise HermariumError(f"{path} is damaged: {error}. Delete it to see dismissed proposals again.") from None


def covers(groups: Iterable[set[str]], group: Sequence[Candidate]) -> bool:
    """A group that has gained a session is a new question."""
    ids = {each.id for each in group}
    return any(ids <= each for each in groups)


def dismiss(vault: Vault, ids: set[str]) -> None:
    _save(vault, [*(each for each in dismissed(vault) if each != ids), ids])


def reconsider(vault: Vault, ids: set[str]) -> None:
    _save(vault, [each for each in dismissed(vault) if each != ids])


def _save(vault: Vault, groups: list[set[str]]) -> None:
    disk.write_durably(places.dismissed(vault), dumps(list(map(sorted, groups))).encode())
