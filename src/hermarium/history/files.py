"""A bot's files, and which of them a browser may safely show."""

from datetime import date
from typing import Literal

from msgspec import Struct

from hermarium import days
from hermarium.decoding import decoded, encoding_of
from hermarium.errors import NotFound
from hermarium.model import Direction, File
from hermarium.vault import Vault, View
from hermarium.vault.queries import files as queries

Kind = Literal["image", "pdf", "audio", "video", "text", "other"]

PAGE = 100
_PREVIEW_BYTES = 1 << 16
_IMAGES = {f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp")}
_TEXTS = ("json", "xml", "javascript", "x-sh", "yaml", "toml")  # SVG is among them: it is shown as its source.


class FilePage(Struct):
    files: list[File]
    number: int
    more: bool


def kind_of(file: File) -> Kind:
    family, _, subtype = file.media_type.partition("/")
    if file.media_type in _IMAGES:
        return "image"
    if family == "text" or subtype.endswith(_TEXTS):
        return "text"
    playable: dict[str, Kind] = {"audio": "audio", "video": "video"}
    if family in playable and subtype.isascii() and subtype.replace("-", "").isalnum():
        return playable[family]
    return "pdf" if file.media_type == "application/pdf" else "other"


def find_file(view: View, file_id: str, bot_id: int | None) -> File:
    found = queries.files_with_id(view, file_id, bot_id)
    if not found:
        raise NotFound(f"There is no file {file_id!r}.")
    return max(found, key=lambda file: file.sha256 is not None)


def file_page(
    view: View, bot_id: int, direction: Direction | None, name: str, number: int | None, holding: File | None
) -> FilePage:
    """Newest first. Without a page's number, the page that has `holding`."""
    conditions = queries.matching(view, bot_id, direction, name)
    number = number or (queries.count_newer(view, holding, *conditions) // PAGE if holding else 0) + 1
    found = queries.newest_files(view, *conditions, limit=PAGE + 1, offset=(number - 1) * PAGE)
    return FilePage(found[:PAGE], number, len(found) > PAGE)


def files_of_day(view: View, bot_id: int, day: date) -> list[File]:
    """The day's last files, oldest first."""
    within = queries.in_period(view, days.start_of(day, view.zone), days.end_of(day, view.zone))
    return queries.newest_files(view, *queries.matching(view, bot_id), *within, limit=PAGE)[::-1]


def text_preview(view: View, file: File) -> tuple[str, bool] | None:
    """The start of a text file, and whether there is more."""
    if not file.sha256 or kind_of(file) != "text":
        return None
    start = _start_of(view.vault, file)
    return decoded(start), len(start) < (file.size or 0)


def charset_of(vault: Vault, file: File) -> str:
    return encoding_of(_start_of(vault, file)).lower().removesuffix("-sig")


def _start_of(vault: Vault, file: File) -> bytes:
    return (
        b"".join(vault.blobs.read(file.sha256, 0, min(file.size, _PREVIEW_BYTES))) if file.sha256 and file.size else b""
    )
