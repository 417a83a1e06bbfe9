"""`forget`: the only way that anything leaves the vault."""

import time
from contextlib import suppress
from datetime import date

from msgspec import Struct
from msgspec.structs import replace

from hermarium import days
from hermarium.errors import BadRequest, NotFound
from hermarium.history.bots import bot_row_id
from hermarium.model import Message, Tombstone
from hermarium.sync import derive_pending, sync_lock
from hermarium.tidy.undo.forgetting import forget_sessions
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.owner.forgetting import erase
from hermarium.vault.owner.sweeping import sweep
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.changes import merges_of
from hermarium.vault.queries.old_ids import current_id
from hermarium.vault.queries.records import message_ids, messages_with_ids
from hermarium.vault.queries.sessions import bot_of_message, find_session
from hermarium.vault.sql import in_groups
from hermarium.watch.memory.forgetting import remembered_from

_DISTINCTIVE = 12  # Characters.


class Forgotten(Struct):
    confirmed: bool
    sessions: int
    messages: int
    files: int
    named: list[str]  # What was asked for, with its bot.
    still_in: list[str]  # Other messages, merged sessions and restore bundles that repeat some of it.
    remembered_in: list[str]  # Memory files and skills whose present versions hold some of it.


class _DryRun(Exception):
    """Rolls the transaction back."""


def forget(
    vault: Vault,
    *,
    message: str | None = None,
    session: str | None = None,
    before: date | None = None,
    bot: str | None = None,
    confirm: bool = False,
) -> Forgotten:
    """One message, one session, all before a day or, given nothing else, a whole bot. `bot` narrows the others."""
    if any(value is not None and not value.strip() for value in (message, session, bot)):
        raise BadRequest("An empty value names nothing to forget. Is a variable unset?")
    if sum(each is not None for each in (message, session, before)) > 1 or not (message or session or before or bot):
        raise BadRequest("Name one thing to forget: --message, --session, --before, or a whole --bot.")
    with sync_lock(vault):
        derive_pending(vault)  # Only links that are up to date lead to every copy.
        with vault.read(OWNER) as view:
            targets = _targets(view, message, session, before, bot_row_id(view, bot))
            aliases = {each.row_id: each.id for each in all_bots(view)}
            what = f"message {message} of" if message else f"session {session} of" if session else "all of"
            named = [f"{what} {aliases[bot_id]}{f' before {before}' if before else ''}" for bot_id, _ in targets]
            said = _distinctive_message(view, *targets[0]) if message else None
            repeats = _repeats(view, targets[0][0], said) if said else []
            merges = [(bot_id, row.session, row.merged) for bot_id, _ in targets for row in merges_of(view, bot_id)]
            remembered = {
                bot_id: remembered_from(view, bot_id, each, said.text if said else None) for bot_id, each in targets
            }
        with suppress(_DryRun), vault.write() as transaction:
            erased = [
                erase(vault, transaction, bot_id, [tombstone, *remembered[bot_id].tombstones])
                for bot_id, tombstone in targets
            ]
            if not confirm:
                raise _DryRun
        touched = {(bot_id, uid) for (bot_id, _), each in zip(targets, erased, strict=True) for uid in each.session_ids}
        still_in = sorted({f"merged session {merged}" for *original, merged in merges if tuple(original) in touched})
        repeats += [writer for each in remembered.values() for writer in each.writers]
        still_in += [f"message {uid}" for uid in dict.fromkeys(repeats)]
        if confirm:
            sweep(vault)
            still_in += [f"restore bundle {path}" for path in forget_sessions(vault, (uid for _, uid in touched))]
    counts = {name: sum(getattr(each, name) for each in erased) for name in ("sessions", "messages", "files")}
    files = [f"{file} of {aliases[bot_id]}" for bot_id, each in remembered.items() for file in each.files]
    return Forgotten(confirm, **counts, named=named, still_in=still_in, remembered_in=files)


def _targets(
    view: View, message: str | None, session: str | None, before: date | None, bot_id: int | None
) -> list[tuple[int, Tombstone]]:
    if message is not None:
        owner = bot_of_message(view, message, bot_id)
        return [(owner, Tombstone("message", current_id(view, view.messages, message, owner)))]
    if session is not None:
        found = find_session(view, session, bot_id)
        if found.id != session:
            raise NotFound(f"There is no session {session!r}. To forget {found.id}, give its whole id.")
        return [(found.bot_id, Tombstone("session", found.id))]
    if before and before > days.day_of(time.time(), view.zone):
        raise BadRequest("That day has yet to come, and nothing said until then would be kept.")
    tombstone = (
        Tombstone("before", f"{max(days.start_of(before, view.zone), 0):.0f}") if before else Tombstone("bot", "")
    )
    return [(bot.row_id, tombstone) for bot in all_bots(view) if bot_id in (None, bot.row_id)]


def _distinctive_message(view: View, bot_id: int, tombstone: Tombstone) -> Message | None:
    """None if its words are so few that they may be anybody's."""
    own = view.messages.c.bot_id == bot_id, view.messages.c.uid == tombstone.target
    [message] = messages_with_ids(view, message_ids(view, *own), with_tools=False)
    return replace(message, text=text) if len(text := message.text.strip()) >= _DISTINCTIVE else None


def _repeats(view: View, bot_id: int, message: Message) -> list[str]:
    """The other messages with the same words, such as a summary. Each is somebody's own, so it is only named."""
    later = message_ids(view, view.messages.c.bot_id == bot_id, view.messages.c.at >= message.at)
    others = (each for ids in in_groups(later) for each in messages_with_ids(view, ids) if each.id != message.id)
    return [each.id for each in others if any(message.text in held for held in _texts_of(each) if held)]


def _texts_of(message: Message) -> list[str | None]:
    calls = (text for call in message.tool_calls for text in (call.arguments, call.result))
    return [message.text, message.reasoning, message.context, message.recall, *calls]
