"""Text, JSON and ids for what harnesses really write: NUL, lone surrogates and NaN included."""

import json
import re
from typing import Any

import msgspec
import xxhash

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Control codes and bidirectional overrides would let a transcript drive or disguise the terminal.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def plain(text: str) -> str:
    """Text that any database column, terminal or page accepts."""
    return _UNSTORABLE.sub("\ufffd", text)


def loads(document: str | bytes) -> Any:
    """Parse JSON. Raises ValueError."""
    try:
        return msgspec.json.decode(document)
    except ValueError, RecursionError:
        try:
            return json.loads(document)
        except RecursionError:
            raise ValueError("JSON is nested too deeply") from None


def dumps(value: Any) -> str:
    """Compact JSON that is always valid UTF-8, for plain data and for records."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return json.dumps(value, default=_builtin, separators=(",", ":"))


def _builtin(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        return dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    return msgspec.to_builtins(value)


def json_object(document: object) -> dict[str, Any]:
    """The object in a column that should hold one; empty when it holds anything else."""
    try:
        value = loads(document) if isinstance(document, str | bytes) else None
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def checksum(text: str) -> int:
    """63 bits that stand for a text, so they fit a signed column."""
    return xxhash.xxh3_64_intdigest(to_bytes(text)) >> 1


def timed_id(at: float, *parts: object) -> str:
    """A stable id that begins with its hour, so that an index of them grows in one place and not all over."""
    return f"{int(at) // 3600:05x}{stable_id(at, *parts)[:13]}"


def stable_id(*parts: object) -> str:
    """An id that depends on its parts alone, so it is the same in every vault."""
    return xxhash.xxh3_64_hexdigest(to_bytes("\0".join(map(str, parts))))


def harmless(text: object) -> str:
    """Text that can't drive or disguise a terminal."""
    return _UNSAFE.sub("\ufffd", str(text).replace("\r\n", "\n"))


def harmless_json(document: str) -> str:
    """The same value, with escapes for whatever `harmless` would replace."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", document)
