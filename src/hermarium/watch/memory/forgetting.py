"""What a message or a session that is to be forgotten has left in a bot's memory."""

from msgspec import Struct

from hermarium.model import Tombstone
from hermarium.vault import View
from hermarium.vault.queries.memory import latest_versions
from hermarium.vault.writing.home import line_id
from hermarium.watch.memory.causes import causes_of
from hermarium.watch.memory.evidence import changes_of


class Remembered(Struct):
    tombstones: list[Tombstone] = []  # Of the lines, which versions and prompts repeat.
    files: list[str] = []  # Those whose present version has any of the lines.
    writers: list[str] = []  # Other messages, whose tool calls wrote the lines.


def remembered_from(view: View, bot_id: int, target: Tombstone, words: str | None) -> Remembered:
    """The lines that the target led to, and those that repeat its `words`, whoever wrote them."""
    if target.kind not in ("session", "message"):
        return Remembered()
    changes = changes_of(view, bot_id, since=1)
    causes = causes_of(view, (change.origin for change in changes if change.origin))
    lines, writers = set[str](), set[str]()
    for change in changes:
        writer, cause = (change.origin.message, causes[change.origin]) if change.origin else (None, None)
        added = set((change.after or "").splitlines()) - set((change.before or "").splitlines())
        if cause and target.target in (writer, cause.message, cause.session):
            own = {line for line in added if any(map(str.isalnum, line))}
        else:
            own = {line for line in added if words and words in line}
        lines |= {line_id(change.file, line) for line in own}
        if own and writer and target.kind == "message" and writer != target.target:
            writers.add(writer)
    files = [
        file
        for file, version in latest_versions(view, bot_id).items()
        if any(line_id(file, line) in lines for line in (version.text or "").splitlines())
    ]
    return Remembered([Tombstone("memory", line) for line in lines], sorted(files), sorted(writers))
