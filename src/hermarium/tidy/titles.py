"""Gives titles to sessions that have none, or only junk."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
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
from hermarium.tidy.naming import check_title, derived_title, is_junk
from hermarium.tidy.transcripts import shortened
from hermarium.tidy.undo import archive
from hermarium.tidy.undo.archive import Archive
from hermarium.tidy.undo.bundles import Bundle, Original
from hermarium.vault import OWNER, Vault

_TASK = """Give this session between a person and an assistant a title of 3 to 8 plain words, in its own language.
Reply with JSON alone: an object with a "title"."""

Namer = Callable[[Candidate], str | None]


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
    with (
        archive.opened(vault) if apply else nullcontext() as held,
        llm.connected(vault.settings, vault.folder) as model,
    ):
        return retitle(vault, held, untitled(vault, bot), partial(ask, vault, model) if model else derived_title)


def rename_as(vault: Vault, wanted: Mapping[str, str]) -> list[Retitled]:
    """The owner's own titles, by their conversations' keys."""
    with archive.opened(vault) as held:
        chosen = [each for each in untitled(vault) if wanted.get(each.key, "").strip()]
        return retitle(vault, held, chosen, lambda each: wanted[each.key])


def untitled(vault: Vault, bot: str | None = None) -> list[Candidate]:
    with vault.read(OWNER) as view:
        found = conversations(view, bot)
    # Hermes lists a chain under the title of its last session.
    return [each for each in found if each.in_hermes and is_junk(each.sessions[-1].title, each.sessions[-1].id)]


def retitle(vault: Vault, held: Archive | None, chosen: Sequence[Candidate], namer: Namer) -> list[Retitled]:
    """Without the archive, it only plans."""
    by_profile = defaultdict[Profile, dict[str, Candidate]](dict)
    for each in chosen:
        by_profile[each.profile][each.sessions[-1].id] = each
    return [each for profile, own in by_profile.items() for each in _rename(vault, held, namer, profile, own)]


def ask(vault: Vault, model: Model, conversation: Candidate) -> str:
    question = _question(vault, conversation)

    def title() -> str:
        return mask(model.ask(_TASK, question[-1], _Answer, lambda answer: check_title(answer.title)).title)

    return answers.remembered(vault, question, conversation.ids, str, title)


def asked_before(vault: Vault, conversation: Candidate) -> str | None:
    return answers.recall(vault, _question(vault, conversation), str)


def _question(vault: Vault, conversation: Candidate) -> tuple[str, str, str]:
    length = min(excerpt_length(vault, conversation), vault.settings.llm.context_chars)
    return _TASK, conversation.id, shortened(mask("\n".join(line.text for line in conversation.lines)), length)


def _rename(
    vault: Vault, held: Archive | None, namer: Namer, profile: Profile, chosen: dict[str, Candidate]
) -> list[Retitled]:
    results = {
        session: Retitled(session=session, bot=profile.bot.id, old=each.sessions[-1].title)
        for session, each in chosen.items()
    }
    try:
        check_writable(profile.source.database)
        renames = list(_planned(vault, namer, profile, chosen, results))
        if held and renames:
            _apply(vault, held, profile, renames, results)
    except (HermariumError, OSError) as error:
        message = archive.log_failure(vault, "rename", list(chosen), error) if held else mask(str(error))
        for each in results.values():
            each.error = message
    return list(results.values())


def _planned(
    vault: Vault, namer: Namer, profile: Profile, chosen: dict[str, Candidate], results: dict[str, Retitled]
) -> Iterator[Rename]:
    with reading(profile.source.database) as database:
        current, unique = titles.current(database, list(chosen)), titles.Titles(database)
        recent = holds.recent(database, list(chosen), vault.settings.archive.min_idle_seconds)
    for session, conversation in chosen.items():
        result, title = results[session], current.get(session)
        # A title that differs from the vault's is newer, or holds words that the owner has had forgotten.
        if title is None or title.source == "user" or title.text != result.old:
            del results[session]
        elif session in recent:
            result.skipped = recent[session]
        elif wanted := _title(vault, namer, conversation, result):
            # Hermes replaces a derived title with its own model's.
            result.new, origin = unique.claim(wanted), "derived" if namer is derived_title else "llm"
            yield Rename(session=session, old=title.text, new=result.new, old_source=title.source, new_source=origin)
        elif not result.error:
            result.skipped = "nothing was said in it to make a title from"


def _title(vault: Vault, namer: Namer, conversation: Candidate, result: Retitled) -> str | None:
    try:
        return namer(conversation)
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
