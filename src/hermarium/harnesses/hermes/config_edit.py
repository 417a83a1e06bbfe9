"""Changes one section of Hermes' config.yaml, and leaves every other byte of it as the owner wrote it."""

import codecs
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from hermarium import disk
from hermarium.errors import HermariumError
from hermarium.settings.loading import read_yaml

Change = Callable[[Any], None]  # Given a section's mapping, to change in place. One left empty is removed.

_LIST_ITEM = re.compile(r"^( *)\S.*:.*\n(?:\s*#.*\n)*( *)- ", re.MULTILINE)


def edit_config(path: Path, changes: dict[str, Change]) -> None:
    """Nothing is written unless the result reads back as the old settings with just these changes."""
    before = path.read_bytes() if path.exists() else b""
    expected = read_yaml(path) if before else {}
    try:
        text = before.decode("utf-8-sig")
        newline = "\r\n" if "\r\n" in text else "\n"
        for name, change in changes.items():
            if _apply(expected, name, change, dict):
                text = _with_change(text, name, change, newline)
        sound = (YAML(typ="safe").load(text) or {}) == expected
    except YAMLError, UnicodeError:
        sound = False
    if not sound:
        sections = " and ".join(f"`{name}`" for name in changes)
        raise HermariumError(f"{path}: can't safely edit {sections}. Save it as UTF-8, with no YAML alias in them.")
    after = codecs.BOM_UTF8 * before.startswith(codecs.BOM_UTF8) + text.encode()
    if after != before:
        _replace(path.resolve(), after)


def _apply(document: Any, name: str, change: Change, empty: Callable[[], Any]) -> bool:
    section, before = document.get(name) or empty(), repr(document.get(name) or {})
    if not isinstance(section, dict):
        raise HermariumError(f"`{name}` in Hermes' config.yaml must hold `key: value` lines.")
    change(section)
    if repr(section or {}) == before:
        return False
    document[name] = section
    if not section:
        del document[name]
    return True


def _with_change(text: str, name: str, change: Change, newline: str) -> str:
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    start, end = _span(lines, name)
    old = "".join(lines[start:end]).replace("\r\n", "\n")
    yaml, new = _styled_like(old), io.StringIO()
    document = yaml.load(old) or CommentedMap()
    _apply(document, name, change, CommentedMap)
    if document:
        yaml.dump(document, new)
    head = "".join(lines[:start])
    head += newline if head and not head.endswith("\n") else ""
    return head + new.getvalue().replace("\n", newline) + "".join(lines[end:])


def _span(lines: list[str], name: str) -> tuple[int, int]:
    """The section's lines, without the comments that lead up to the next one."""
    document = YAML().load("".join(lines))
    if document is not None and document.fa.flow_style():
        return document.lc.line, len(lines)
    starts = {key: place[0] for key, place in ((document is not None and document.lc.data) or {}).items()}
    last = next((number for number, line in enumerate(lines) if line.rstrip() == "..."), len(lines))
    if name not in starts:
        return last, last
    end = min((start for start in starts.values() if start > starts[name]), default=last)
    while not lines[end - 1].strip() or lines[end - 1].lstrip().startswith("#"):
        end -= 1
    return starts[name], end


def _styled_like(section: str) -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 20
    nested, item = re.search(r"^( +)[^\s#]", section, re.MULTILINE), _LIST_ITEM.search(section)
    offset = len(item[2]) - len(item[1]) if item else 2
    yaml.indent(mapping=len(nested[1]) if nested else 2, sequence=offset + 2, offset=offset)
    return yaml


def _replace(path: Path, content: bytes) -> None:
    """Hermes may run as another user, so the file keeps its owner and mode."""
    draft = disk.write_draft(path.parent, content)
    if path.exists():
        status = path.stat()
        draft.chmod(status.st_mode)
        if os.name == "posix" and os.geteuid() == 0:
            os.chown(draft, status.st_uid, status.st_gid)
    disk.publish(draft, path)
