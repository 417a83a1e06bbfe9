"""JSON Lines files that may be growing, damaged, compressed, or saved again by an editor."""

import io
from collections.abc import Callable, Iterator
from compression import zstd
from pathlib import Path
from typing import IO, Any

import xxhash
from msgspec import Struct

from hermarium.codec import loads
from hermarium.errors import SourceError

Record = dict[str, Any]
UNREADABLE = (SourceError, OSError, EOFError, zstd.ZstdError)
_SAMPLE = 4096
_BARE_RETURN = b"}\r{"
_BLANKS = b" \t\r\n\0\xef\xbb\xbf"  # With a byte-order mark, and the NULs that a power cut leaves.


class Position(Struct, array_like=True):
    offset: int = 0
    line: int = 1
    check: int = 0  # Of the bytes at both ends of what was read.


def opened(path: Path) -> IO[bytes]:
    if path.suffix != ".zst":
        return path.open("rb", buffering=1 << 16)
    return io.BufferedReader(zstd.ZstdFile(path))  # type: ignore[type-var,unused-ignore]


def lines(path: Path, position: Position | None = None) -> Iterator[tuple[int, bytes, Record | str]]:
    """Each line's number, bytes, and record or fault. `position` advances, and stops short of a half-written line."""
    position = position or Position()
    with opened(path) as file:
        file.seek(position.offset)
        for line in file:
            number, whole = position.line, line.endswith(b"\n")
            found = _parsed(line)
            if isinstance(found, str) and not whole and _is_half_written(line):
                break
            position.offset += len(line)
            position.line += whole
            if found is not None:
                yield number, line, found


def records(path: Path, essential: Callable[[Record], object] = bool) -> Iterator[Record]:
    """The lines that can be read. Damage is an error if it leaves no `essential` record."""
    fault, sound = None, False
    for number, _, found in lines(path):
        if isinstance(found, str):
            fault = fault or f"line {number} {found}"
        else:
            sound = sound or bool(essential(found))
            yield found
    if fault and not sound:
        raise SourceError(fault)


def document(path: Path) -> Any:
    try:
        return loads(path.read_bytes())
    except ValueError as error:
        raise SourceError(f"{path.name} is not valid JSON: {error}") from None


def check_of(path: Path, offset: int) -> int:
    with path.open("rb") as file:
        start = file.read(min(offset, _SAMPLE))
        file.seek(max(offset - _SAMPLE, 0))
        return xxhash.xxh3_64_intdigest(start + file.read(min(offset, _SAMPLE)))


def has_grown(path: Path, position: Position) -> bool:
    plain = path.suffix != ".zst"
    return plain and path.stat().st_size > position.offset and check_of(path, position.offset) == position.check


def _is_half_written(line: bytes) -> bool:
    return line.lstrip(_BLANKS).startswith(b"{") and _BARE_RETURN not in line


def _parsed(line: bytes) -> Record | str | None:
    try:
        value = loads(line)
    except UnicodeDecodeError:
        return "is not UTF-8 text"
    except ValueError as error:
        if _BARE_RETURN in line:
            return "holds several records, with carriage returns for line ends"
        bare = line.strip(_BLANKS)
        if bare == line.strip():
            return f"is not valid JSON: {getattr(error, 'msg', error)}" if bare else None
        return _parsed(bare)
    return value if isinstance(value, dict) else "is not a JSON object"
