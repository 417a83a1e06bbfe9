"""Distils the digests into a memory index and topic files, which are Hermarium's own and no harness's."""

import re
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from hermarium import disk, llm
from hermarium.codec import stable_id
from hermarium.errors import HermariumError
from hermarium.llm import Model, ModelError, Unreachable
from hermarium.redact import mask
from hermarium.tidy import answers, places
from hermarium.tidy.naming import has_words
from hermarium.tidy.undo import archive
from hermarium.tidy.undo.archive import Archive
from hermarium.tidy.undo.manifest import Change
from hermarium.vault import Vault
from hermarium.vault.index.words import fold, words_of

INDEX = "HERMES_MEMORY.md"
_MARK = "<!-- Written by `hermarium dream`, which replaces this file. -->"
_HEADER = f"{_MARK}\n# Memory\n\nFindings from earlier sessions, newest first. They are background, not requests.\n\n"
_TASK = """From this digest of past sessions, take the findings that will still matter in later work: decisions, lasting
facts, patterns and pitfalls. Leave out passing events, and whatever was cancelled or reversed except as such.
Each has a topic of 2 to 5 words that names one question, not its answer, and a finding of one or two past-tense
sentences with exact paths, commands and figures. Reply with JSON alone: an object whose "findings" is a list, which
may be empty, of objects with a "topic" and a "finding"."""
_KNOWN = "\nA finding that updates or reverses one of these must use its topic word for word, and will replace it:\n"
_MOST_KNOWN = 20


class _Finding(Struct):
    topic: Annotated[str, Meta(min_length=1, max_length=80)]
    finding: Annotated[str, Meta(min_length=1, max_length=600)]


class _Findings(Struct):
    findings: Annotated[list[_Finding], Meta(max_length=20)]


Topics = dict[str, tuple[str, str]]  # A topic and its finding, by the topic's bare words.


class MemoryEntry(Struct):
    topic: str
    finding: str
    day: str
    sources: list[str]
    file: str


class Dream(Struct):
    index: str
    entries: list[MemoryEntry]
    left_out: int  # Older entries that the size limits had no room for.
    applied: bool
    errors: list[str]


def dream(vault: Vault, *, apply: bool = False) -> Dream:
    """The files follow from the digests alone, so a rerun gives the same ones and an undone merge drops out."""
    archive.recover(vault)
    with (
        llm.connected(vault.settings) as model,
        archive.opened(vault) if apply else nullcontext(Archive(vault)) as held,
    ):
        if model is None:
            raise HermariumError("`dream` needs a model. Set `llm.backend: openai_compatible` and `llm.base_url`.")
        entries, errors = dict[str, MemoryEntry](), []
        for change in sorted(held.standing(), key=lambda each: (each.last_at, each.id)):
            path = held.digest_path(change)
            try:
                if path.parent != held.folder and path.exists():
                    _absorb(vault, model, change, path.read_text(encoding="utf-8-sig"), entries)
            except Unreachable:
                raise
            except (ModelError, UnicodeDecodeError) as error:
                errors.append(f"{path.name}: {archive.log_failure(vault, 'dream', _sessions(change), error)}")
        kept = _within_limits(vault, list(reversed(entries.values())))
        # A digest that failed may hold the newer decision, so the memory then stays as it is.
        if applied := apply and not errors:
            _write(places.memory(vault), kept)
    return Dream(str(places.memory(vault) / INDEX), kept, len(entries) - len(kept), applied, errors)


def wiring(index: str) -> dict[str, str]:
    """What the owner would add, and where, for each harness to read the memory."""
    request = f"Before you start, read {index}."
    return {
        "Hermes: SOUL.md in its home, or a project's AGENTS.md": request,
        "Claude Code: ~/.claude/CLAUDE.md": f"@{index}",
        "Codex: ~/.codex/AGENTS.md": request,
        "OpenCode: ~/.config/opencode/AGENTS.md": request,
        "Goose: ~/.config/goose/.goosehints": request,
        "Aider: ~/.aider.conf.yml": f"read: ['{index}']",
    }


def files_citing(vault: Vault, sessions: set[str]) -> list[Path]:
    ours = _our_files(places.memory(vault))
    return [path for path in ours if sessions & set(re.split(r"[\s,()]+", path.read_text(encoding="utf-8")))]


def _sessions(change: Change) -> list[str]:
    return [*(each.session for each in change.sources), *filter(None, [change.merged])]


def _absorb(vault: Vault, model: Model, change: Change, digest: str, entries: dict[str, MemoryEntry]) -> None:
    def ask() -> Topics:
        words = set(words_of(fold(digest)))
        related = sorted(
            entries.values(), key=lambda each: -len(words & set(words_of(fold(each.topic + " " + each.finding))))
        )
        known = "\n".join(f"- {each.topic}: {each.finding[:120]}" for each in related[:_MOST_KNOWN])
        parts = model.ask_in_parts(_TASK + (_KNOWN + known) * bool(known), digest, _Findings)
        # A later part has the later word.
        return {key: found for part in parts for key, found in _by_topic(part.findings).items()}

    day = f"{datetime.fromtimestamp(change.last_at, vault.settings.zone):%Y-%m-%d}"
    for key, (topic, finding) in answers.remembered(vault, (_TASK, digest), _sessions(change), Topics, ask).items():
        slug = "-".join(filter(None, ["-".join(re.findall("[a-z0-9]+", key))[:40], stable_id(key)[:6]]))
        entries.pop(key, None)
        entries[key] = MemoryEntry(re.sub(r"[\[\]]", "", topic), finding, day, _sessions(change), f"topics/{slug}.md")


def _by_topic(findings: list[_Finding]) -> Topics:
    topics: Topics = {}
    for each in findings:
        topic, finding = (" ".join(mask(text).split()) for text in (each.topic, each.finding))
        key = " ".join(words_of(fold(topic)))
        earlier = topics[key][1] if key in topics else ""
        if key and has_words(finding) and finding not in earlier:
            topics[key] = topic, f"{earlier} {finding}".strip()
    return topics


def _line(entry: MemoryEntry) -> str:
    return f"- [{entry.topic}]({entry.file}): {entry.finding} ({entry.day}, from {', '.join(entry.sources)})\n"


def _within_limits(vault: Vault, newest_first: list[MemoryEntry]) -> list[MemoryEntry]:
    limits, kept = vault.settings.memory, []
    room = limits.max_index_bytes - len(_HEADER.encode())
    for entry in newest_first[: limits.max_entries]:
        if (room := room - len(_line(entry).encode())) < 0:
            break
        kept.append(entry)
    return kept


def _write(folder: Path, entries: list[MemoryEntry]) -> None:
    files = {}
    for entry in entries:
        sources = "".join(f"- {session}\n" for session in entry.sources)
        files[folder / entry.file] = (
            f"{_MARK}\n# {entry.topic}\n\n{entry.finding}\n\nAs of {entry.day}. Sources:\n\n{sources}"
        )
    files[folder / INDEX] = _HEADER + "".join(map(_line, entries))
    ours = _our_files(folder)
    if foreign := next((path for path in files if path.exists() and path not in ours), None):
        raise HermariumError(f"{foreign} was not written by Hermarium. Move it, or set `memory.dir` to another folder.")
    for path, text in files.items():
        disk.write_durably(path, text.encode())
    for stale in ours - files.keys():
        stale.unlink()


def _our_files(folder: Path) -> set[Path]:
    return {path for path in (*folder.glob(INDEX), *folder.glob("topics/*.md")) if _MARK.encode() in path.read_bytes()}
