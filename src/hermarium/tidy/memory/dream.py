"""Has the model take findings from a bot's conversations, and lets the newest on each topic stand."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Annotated

from msgspec import Meta, Struct

from hermarium import days, llm
from hermarium.codec import stable_id
from hermarium.errors import HermariumError, NotFound
from hermarium.llm import Model, ModelError, Unreachable
from hermarium.redact import mask
from hermarium.tidy import answers
from hermarium.tidy.grouping.conversations import Profile, local_profiles
from hermarium.tidy.memory import files
from hermarium.tidy.memory.files import MemoryEntry
from hermarium.tidy.memory.passages import Passage, passages_of
from hermarium.tidy.naming import has_words
from hermarium.tidy.undo import archive
from hermarium.vault import OWNER, Vault
from hermarium.vault.index.words import fold, words_of
from hermarium.vault.queries.bots import find_bot

_TASK = """From this record of past sessions between a person and an assistant, take the findings that will still
matter in later work: decisions, lasting facts, preferences and pitfalls. Leave out small talk, passing events and
general knowledge. Each has a "topic" of 2 to 5 words that names one question, not its answer; a "finding" of one
sentence that says how things stand, in the present tense ("The shop sells on Etsy."); and "details", which may be
empty: the reasons, exact paths, commands and figures that the finding leaves out. Write in the language of the record.
Reply with JSON alone: an object whose "findings" is a list of such objects. It may well be empty."""
_KNOWN = "\nA finding that updates or reverses one of these must use its topic word for word, and will replace it:\n"
_MOST_KNOWN = 20
_MOST_EARLIER = 5
_READ_AT_ONCE = 200  # Passages, so that a first run on years of history ends.


class _Finding(Struct):
    topic: Annotated[str, Meta(min_length=1, max_length=80)]
    finding: Annotated[str, Meta(min_length=1, max_length=600)]
    details: Annotated[str, Meta(max_length=2000)] = ""


class _Findings(Struct):
    findings: Annotated[list[_Finding], Meta(max_length=20)]


class _Found(Struct):
    """What one passage says on a topic."""

    topic: str
    finding: str = ""
    details: str = ""


_Topics = dict[str, _Found]  # By the topic's bare words.


class Dream(Struct, kw_only=True):
    bot: str
    index: str
    entries: list[MemoryEntry]
    left_out: int  # Older entries that the size limits had no room for.
    unread: int  # Days of conversations that the model has yet to read.
    applied: bool = False
    errors: list[str] = []

    @property
    def key(self) -> str:
        return stable_id(self.entries)


class Memory:
    """One profile's findings. They follow from the model's stored answers, so an undone merge drops out."""

    def __init__(self, vault: Vault, profile: Profile) -> None:
        self._vault, self.profile = vault, profile
        with vault.read(OWNER) as view:
            self._passages = passages_of(view, profile)
        self._found = [answers.recall(vault, self._question(each), _Topics) for each in self._passages]

    def next_to_read(self) -> list[int]:
        """The newest passages that the model has not read, oldest first."""
        return [number for number, found in enumerate(self._found) if found is None][-_READ_AT_ONCE:]

    def name_of(self, number: int) -> str:
        passage = self._passages[number]
        return f"{passage.chat}, {days.day_of(passage.at, self._vault.settings.zone)}"

    def read(self, model: Model, number: int) -> None:
        passage = self._passages[number]

        def ask() -> _Topics:
            text = passage.text()
            parts = model.ask_in_parts(_TASK + self._known_beside(text), text, _Findings)
            return {key: found for part in parts for key, found in _by_topic(part.findings).items()}

        try:
            self._found[number] = answers.remembered(
                self._vault, self._question(passage), passage.sessions, _Topics, ask
            )
        except ModelError as error:
            archive.log_failure(self._vault, "dream", passage.sessions, error)
            raise

    def dream(self) -> Dream:
        entries = self._entries()
        kept = files.within_limits(self._vault, entries)
        return Dream(
            bot=self.profile.bot.id,
            index=str(files.folder_of(self._vault, self.profile) / files.INDEX),
            entries=kept,
            left_out=len(entries) - len(kept),
            unread=self._found.count(None),
        )

    def _question(self, passage: Passage) -> object:
        return _TASK, self.profile.bot.key, passage.key

    def _entries(self) -> list[MemoryEntry]:
        """Newest first."""
        entries = dict[str, MemoryEntry]()
        for passage, topics in zip(self._passages, self._found, strict=True):
            for key, found in (topics or {}).items():
                entry = MemoryEntry(
                    topic=found.topic,
                    finding=found.finding,
                    details=found.details,
                    day=str(days.day_of(passage.at, self._vault.settings.zone)),
                    chat=passage.chat,
                    sources=passage.sessions,
                )
                if old := entries.pop(key, None):
                    replaced = [f"{old.day}: {old.finding}"] * (old.finding != entry.finding)
                    entry.earlier = [*replaced, *old.earlier][:_MOST_EARLIER]
                    entry.sources = list(dict.fromkeys([*entry.sources, *old.sources]))
                    entry.chat = ", ".join(dict.fromkeys([entry.chat, *old.chat.split(", ")]))
                entry.file = files.topic_file(key) if entry.details or entry.earlier else None
                entries[key] = entry
        return list(reversed(entries.values()))

    def _known_beside(self, text: str) -> str:
        words = set(words_of(fold(text)))

        def shared(entry: MemoryEntry) -> int:
            return sum(map(len, words.intersection(words_of(fold(f"{entry.topic} {entry.finding}")))))

        related = sorted(self._entries(), key=shared, reverse=True)[:_MOST_KNOWN]
        return _KNOWN + "\n".join(f"- {each.topic}: {each.finding[:120]}" for each in related) if related else ""


def memories(vault: Vault, bot: str | None = None) -> Iterator[Memory]:
    with vault.read(OWNER) as view:
        profiles = [each for each in local_profiles(view) if bot is None or each.bot == find_bot(view, bot)]
    if bot and not profiles:
        raise NotFound(f"{bot} is not a Hermes profile on this machine.")
    return (Memory(vault, profile) for profile in profiles)


def dream(vault: Vault, bot: str | None = None, *, apply: bool = False) -> list[Dream]:
    archive.recover(vault)
    dreams = []
    with llm.connected(vault.settings, vault.folder) as model, archive.opened(vault) if apply else nullcontext():
        if model is None:
            raise HermariumError("`dream` needs a model. Set `llm.backend: openai_compatible` and `llm.base_url`.")
        for memory in memories(vault, bot):
            errors = []
            for number in memory.next_to_read():
                try:
                    memory.read(model, number)
                except Unreachable:
                    raise
                except ModelError as error:
                    errors.append(f"{memory.name_of(number)}: {error}")
            dreams.append(found := memory.dream())
            # A passage that failed may hold the newer decision, so the memory then stays as it is.
            found.errors, found.applied = errors, apply and not errors
            if found.applied:
                files.write(vault, memory.profile, found.entries)
    return dreams


def wiring(index: str) -> dict[str, str]:
    """What the owner would add, and where, for each harness to read the memory."""
    request = f"Before you start, read {index}."
    return {
        "Hermes: SOUL.md in this profile's home": request,
        "Claude Code: ~/.claude/CLAUDE.md": f"@{index}",
        "Codex: ~/.codex/AGENTS.md": request,
        "OpenCode: ~/.config/opencode/AGENTS.md": request,
        "Goose: ~/.config/goose/.goosehints": request,
        "Aider: ~/.aider.conf.yml": f"read: ['{index}']",
    }


def _by_topic(findings: list[_Finding]) -> _Topics:
    topics: _Topics = {}
    for each in findings:
        topic, finding = (" ".join(mask(text).split()) for text in (each.topic, each.finding))
        key = " ".join(words_of(fold(topic)))
        found = topics.get(key) or _Found(topic.replace("[", "").replace("]", ""))
        if key and has_words(finding) and finding not in found.finding:
            details = "" if each.details.strip() in finding else mask(each.details)
            found.finding, found.details = f"{found.finding} {finding}".strip(), f"{found.details}\n{details}".strip()
            topics[key] = found
    return topics
