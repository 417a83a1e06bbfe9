"""History as a tree of Markdown transcripts and files, with names that Windows accepts."""

import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote

from msgspec.structs import replace

from hermarium import days, disk
from hermarium.codec import harmless, plain
from hermarium.errors import NotFound
from hermarium.history.bundle import file_path, month_folder
from hermarium.history.export import Format, Selection, entries_on
from hermarium.history.threads import ThreadEntry
from hermarium.vault import View

Tree = Iterable[tuple[str, Iterable[bytes]]]

_FORBIDDEN = re.compile('[<>:"/\\\\|?*\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)")
_LONGEST_STEM, _LONGEST_SUFFIX = 100, 16  # Bytes, and characters.
# What a Markdown viewer could run or fetch: HTML, images, and links to anything but the web.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|!\[|\]\((?!https?://)|\]:")
_NOTICES: dict[str | None, str] = {
    "compaction": "Summary of earlier turns",
    "brief": "Task for a subagent",
    "cron": "Scheduled task",
    "subagent": "Subagent's report",
}
_PUNCTUATION = re.compile(r"[\\`*_\[\]<>!#&|~]")


def safe_name(name: str) -> str:
    cleaned = PurePosixPath(_FORBIDDEN.sub("_", plain(name)).rstrip(". ") or "file")
    stem, suffix = (cleaned.stem, cleaned.suffix) if len(cleaned.suffix) <= _LONGEST_SUFFIX else (cleaned.name, "")
    short = (stem.encode()[:_LONGEST_STEM].decode(errors="ignore") + suffix).rstrip(". ") or "file"
    return f"_{short}" if _DEVICE.match(short) else short


def file_name(selection: Selection, form: Format) -> str:
    """For an export that is one file."""
    suffix = {"bundle": "json", "markdown": "zip", "html": "html", "jsonl": "jsonl"}[form]
    return safe_name(f"{selection.name}.{suffix}")


def markdown_tree(view: View, selection: Selection, on_lost: Callable[[str], None]) -> Tree:
    """Each path and its bytes. A file whose bytes the vault has lost is named to `on_lost`, and the rest go on."""
    paths: dict[str, str] = {}
    taken: dict[str, int] = {}
    for file in selection.files:
        if file.sha256:
            try:
                content = view.vault.blobs.read(file.sha256)
            except NotFound as error:
                on_lost(f"{file.name}: {error}")
                continue
            wanted = file_path(replace(file, name=safe_name(file.name)), days.day_of(file.at, view.zone))
            paths[file.id] = _unused(wanted, taken)
            yield paths[file.id], content
    for day in selection.messages:
        path = f"Conversation History/{month_folder(day)}/Conversation - {day:%d-%m-%Y}.md"
        yield path, (harmless(f"{block}\n\n").encode() for block in _transcript(view, selection, day, paths))


def write_tree(tree: Tree, folder: Path) -> None:
    disk.private_folder(folder)
    for path, content in tree:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("wb") as file:
            file.writelines(content)


def write_zip(tree: Tree, target: IO[bytes]) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in tree:
            member = zipfile.ZipInfo(path, datetime.now().timetuple()[:6])
            member.compress_type = archive.compression
            with archive.open(member, "w", force_zip64=True) as file:
                file.writelines(content)


def _unused(path: str, taken: dict[str, int]) -> str:
    """`taken` has the last number that was tried for each name. Windows and macOS ignore case and composition."""

    def key(name: object) -> str:
        return unicodedata.normalize("NFC", str(name)).casefold()

    wanted = candidate = PurePosixPath(path)
    while key(candidate) in taken:
        taken[key(wanted)] += 1
        candidate = wanted.with_stem(f"{wanted.stem} ({taken[key(wanted)]})")
    taken[key(candidate)] = 1
    return str(candidate)


def _transcript(view: View, selection: Selection, day: date, paths: Mapping[str, str]) -> Iterator[str]:
    yield f"# {_literal(selection.bot.name)}, {day:%d/%m/%Y}"
    for entry in entries_on(view, selection, day):
        if entry.new_session:
            session = entry.session
            place = [session.title or session.id, session.channel, session.chat and session.chat.name]
            yield f"## {' · '.join(_literal(part) for part in place if part)}"
        message = entry.message
        author = {"human": message.sender or "Human", "bot": selection.bot.name}.get(message.role) or _NOTICES.get(
            message.kind
        )
        marks = " (undone)" * (message.state == "undone") + " (gone from its source)" * message.gone
        yield f"**{_literal(author or 'Notice')}** · {datetime.fromtimestamp(message.at, view.zone):%H:%M}{marks}"
        yield from _body(entry, paths)
        if entry.ends_compacted:
            yield "*The context was compressed here.*"


def _body(entry: ThreadEntry, paths: Mapping[str, str]) -> Iterator[str]:
    if entry.message.reply_to:
        yield f"*Replying to: {_literal(entry.message.reply_to)}*"
    if entry.message.text:
        yield _quoted(entry.message.text)
    items = [f"- Tool: {_literal(call.name)}{' (failed)' * call.failed}" for call in entry.message.tool_calls]
    for file in entry.files:
        name = _literal(file.name)
        where = f"[{name}](../../{quote(paths[file.id])})" if file.id in paths else name
        items.append(f"- File: {where}{f' ({_literal(file.missing)})' if file.missing else ''}")
    if items:
        yield "\n".join(items)


def _quoted(text: str) -> str:
    """A quote keeps an unclosed fence from swallowing what follows. Active markup is fenced, and so stays text."""
    if _ACTIVE.search(text):
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
        text = f"{fence}text\n{text}\n{fence}"
    return "\n".join(f"> {line}" for line in re.split("\r\n|[\r\n]", text))


def _literal(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))
