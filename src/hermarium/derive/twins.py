"""Whether a message that the gateway saw is one that Hermes also stored, in whatever form."""

import re
from collections.abc import Iterable, Sequence

from hermarium.model import File, Message

STORED_WITHIN = 6 * 3600.0  # A message that arrives during a turn is stored when its own turn begins.
DELIVERED_WITHIN = 900.0
_CLOCK_SLACK = 2.0
_FORWARDING_COMMAND = re.compile(r"/(?:steer|queue|q)(?:@\w+)?\s+")
_PIECE_NUMBER = re.compile(r"\(\d+/\d+\)\s*$")
_WORD = re.compile(r"\w+")
_DISTINCT_RUN = 5


def twin_of(seen: Message, files: Sequence[File], stored: Iterable[tuple[Message, Sequence[File]]]) -> Message | None:
    """Of the `stored` messages that say the same, the nearest in time. A person's are paired in the order sent."""
    same = _received_as if seen.role == "human" else _delivered_from

    def distance(twin: tuple[Message, Sequence[File]]) -> tuple[bool, float]:
        later = twin[0].at - seen.at
        return not _share_a_file(files, twin[1]), later if seen.role == "human" else abs(later)

    twins = [each for each in stored if same(seen, files, *each)]
    return min(twins, key=distance)[0] if twins else None


def same_file(one: File, other: File) -> bool:
    """A reply may name a file by another path than the gateway sends it by."""
    return one.path == other.path or (one.direction == other.direction == "outbound" and one.name == other.name)


def _received_as(seen: Message, files: Sequence[File], stored: Message, stored_files: Sequence[File]) -> bool:
    if stored.role != "human" or not -_CLOCK_SLACK <= stored.at - seen.at <= STORED_WITHIN:
        return False
    if _share_a_file(files, stored_files):
        return True
    if not seen.text.strip():  # A voice note is stored as its transcript, without the file.
        return stored.at - seen.at <= _CLOCK_SLACK
    command = _FORWARDING_COMMAND.match(seen.text)
    return _has_lines(stored.text, seen.text[command.end() if command else 0 :])  # Waiting messages are joined.


def _delivered_from(seen: Message, files: Sequence[File], stored: Message, stored_files: Sequence[File]) -> bool:
    if stored.role != "bot" or abs(stored.at - seen.at) > DELIVERED_WITHIN:
        return False
    if files:
        return _share_a_file(files, stored_files)
    if _has_lines(stored.text, seen.text) or (stored.text.strip() and _has_lines(seen.text, stored.text)):
        return True  # The gateway may add reasoning before a reply, or a footer after it.
    words, stored_words = _WORD.findall(_PIECE_NUMBER.sub("", seen.text)), _WORD.findall(stored.text)
    if not words or not (words[:1] == stored_words[:1] or len(words) >= _DISTINCT_RUN):
        return False
    remaining = iter(stored_words)  # It takes out paths and tags, and cuts a long reply into pieces.
    return all(word in remaining for word in words)


def _share_a_file(files: Sequence[File], others: Sequence[File]) -> bool:
    return any(same_file(file, other) for file in files for other in others)


def _has_lines(whole: str, part: str) -> bool:
    return _lines(part) in _lines(whole)


def _lines(text: str) -> str:
    return "\n{}\n".format("\n".join(filter(None, map(str.strip, text.splitlines()))))
