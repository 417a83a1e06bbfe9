"""Gives titles to sessions that have none, or only junk."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Annotated

from msgspec import Meta, Struct

from hermarium import llm
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.writeback import holds, titles
from hermarium.harnesses.hermes.writeback.database import check_writable, reading
from hermarium.harnesses.hermes.writeback.titles import Rename
from hermarium.llm import Model, ModelError, Unreachable
from hermarium.redact import mask
from hermarium.tidy import answers
from hermarium.tidy.grouping.conversations import Candidate, Profile, conversations, excerpt_length
from hermarium.tidy.grouping.judge import shortened
from hermarium.tidy.naming import check_title, derived_title, is_junk
from hermarium.tidy.undo import archive
from hermarium.tidy.undo.archive import Archive
from hermarium.tidy.undo.bundles import Bundle, Original
from hermarium.vault import OWNER, Vault

_TASK = """Give this session between a person and an assistant a title of 3 to 8 plain words, in its own language.
Reply with JSON alone: an object with a "title"."""


class Retitled(Struct, kw_only=True):
    session: str
    bot: str
    old: str | None
    new: str | None = None
    bundle: str | None = None  # Set once it is applied.
    skipped: str | None = None
    error: str | None = None


class _Answer(Struct):
    title: Annotated[str, Meta(max_length=100)]


def rename_titles(vault: Vault, bot: str | None = None, *, apply: bool = False) -> list[Retitled]:
    archive.recover(vault)
    with archive.opened(vault) if apply else nullcontext() as held, llm.connected(vault.settings) as model:
        with vault.read(OWNER) as view:
            candidates = conversations(view, bot)
        by_profile = defaultdict[Profile, dict[str, Candidate]](dict)
        for each in candidates:
            # Hermes lists a chain under the title of its last session.
            if each.in_hermes and is_junk((last := each.sessions[-1]).title, last.id):
                by_profile[each.profile][last.id] = each
        return [each for profile, own in by_profile.items() for each in _rename(vault, held, model, profile, own)]


def _rename(
    vault: Vault, held: Archive | None, model: Model | None, profile: Profile, untitled: dict[str, Candidate]
) -> list[Retitled]:
    results = {
        session: Retitled(session=session, bot=profile.bot.id, old=each.sessions[-1].title)
        for session, each in untitled.items()
    }
    try:
        if held:
            check_writable(profile.source.database)
        renames = list(_planned(vault, model, profile, untitled, results))
        if held and renames:
            _apply(vault, held, profile, renames, results)
    except (HermariumError, OSError) as error:
        message = archive.log_failure(vault, "rename", list(untitled), error)
        for each in results.values():
            each.error = message
    return list(results.values())


def _planned(
    vault: Vault, model: Model | None, profile: Profile, untitled: dict[str, Candidate], results: dict[str, Retitled]
) -> Iterator[Rename]:
    with reading(profile.source.database) as database:
        current, unique = titles.current(database, list(untitled)), titles.Titles(database)
        recent = holds.recent(database, list(untitled), vault.settings.archive.min_idle_seconds)
    for session, conversation in untitled.items():
        result, title = results[session], current.get(session)
        if title is None or title.source == "user" or not is_junk(title.text, session):
            del results[session]
        elif session in recent:
            result.skipped = recent[session]
        elif wanted := _title(vault, model, conversation, result):
            result.new, origin = unique.claim(wanted), "llm" if model else "derived"
            yield Rename(session=session, old=title.text, new=result.new, old_source=title.source, new_source=origin)
        elif not result.error:
            result.skipped = "nothing was said in it to make a title from"


def _title(vault: Vault, model: Model | None, conversation: Candidate, result: Retitled) -> str | None:
    if model is None:
        return derived_title(conversation)
    length = min(excerpt_length(vault, conversation), model.settings.context_chars)
    said = shortened(mask("\n".join(line.text for line in conversation.lines)), length)

    def ask() -> str:
        return model.ask(_TASK, said, _Answer, lambda answer: check_title(answer.title)).title

    try:
        return mask(answers.remembered(vault, (_TASK, conversation.id, said), conversation.ids, str, ask))
    except Unreachable:
        raise
    except ModelError as error:
        result.error = archive.log_failure(vault, "title", conversation.ids, error)
        return None


def _apply(
    vault: Vault, held: Archive, profile: Profile, renames: Sequence[Rename], results: dict[str, Retitled]
) -> None:
    now = time.time()
    bundle = Bundle(
        id=archive.new_name(now, "titles", renames),
        at=now,
        bot=profile.bot.key,
        database=str(profile.source.database),
        sources=[Original(profile.bot.key, profile.bot.harness, each.session) for each in renames],
        renames=list(renames),
    )
    path = str(held.bundle_path(held.begin(bundle)))
    skipped = titles.rename(profile.source, renames, vault.settings.archive.min_idle_seconds)
    for each in renames:
        result = results[each.session]
        result.skipped = skipped.get(each.session)
        result.new, result.bundle = (None, None) if result.skipped else (each.new, path)
