"""What tidy may work on: this machine's conversations, each a chain of continuations."""

import os
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePath

from msgspec import Struct

from hermarium.bulk import bulk_work
from hermarium.codec import stable_id
from hermarium.errors import BadRequest, HermariumError
from hermarium.harnesses import is_enabled
from hermarium.harnesses.hermes.homes import profiles
from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.hermes.surfaces import surface_of
from hermarium.history.resuming import resume_command
from hermarium.vault import Vault, View
from hermarium.vault.queries import openings
from hermarium.vault.queries.bots import StoredBot, all_bots, find_bot
from hermarium.vault.queries.openings import Line
from hermarium.vault.queries.sessions import StoredSession, conversations_among, recent_sessions

_OTHER_HARNESSES = ("other harnesses",)
_LINES_AT_EACH_END = 12


class Profile(Struct, eq=False):
    """A Hermes profile that tidy can write to."""

    bot: StoredBot
    source: HermesSource

    def resume_command(self, session_id: str) -> str:
        return str(resume_command(self.bot, session_id))


class Candidate(Struct, eq=False, gc=False):
    sessions: list[StoredSession]
    bot: StoredBot
    target: Profile | None  # Where a merge of it would be written. Another harness's may have nowhere.
    lines: list[Line] = []  # Its start and its end.

    @property
    def profile(self) -> Profile:
        if self.target is None:
            raise HermariumError(
                "A merge is written into Hermes, but `clustering.target_profile` names no profile here."
            )
        return self.target

    @property
    def id(self) -> str:
        return self.sessions[0].id

    @property
    def ids(self) -> list[str]:
        return [session.id for session in self.sessions]

    @property
    def key(self) -> str:
        """Changes when anything is said in it."""
        return stable_id(self.bot.key, self.ids, self.last_at)

    @property
    def title(self) -> str | None:
        return self.sessions[0].title or self.sessions[-1].title

    @property
    def cwd(self) -> str | None:
        return self.sessions[0].cwd

    @property
    def started_at(self) -> float:
        return self.sessions[0].started_at

    @property
    def last_at(self) -> float:
        return self.sessions[-1].last_at

    @property
    def in_hermes(self) -> bool:
        return self.bot.harness == "hermes"

    @property
    def audience(self) -> tuple[str | None, ...] | None:
        """A cluster has at most one. The owner's terminal sessions have none, and so may join any."""
        first = self.sessions[0]
        if not self.in_hermes:
            return _OTHER_HARNESSES
        if first.chat:
            return first.channel, first.chat.id, first.chat.thread
        # Old releases forget a session's chat, and an unknown chat may be anybody's.
        return None if surface_of(first.channel) == "local" else (first.channel, first.id)


def local_profiles(view: View) -> list[Profile]:
    view.scope.require_owner()
    settings = view.vault.settings
    sources = {str(source.home): source for source in profiles(settings) if is_enabled(settings, "hermes")}
    local = [bot for bot in all_bots(view) if bot.machine == view.vault.machine and bot.harness == "hermes"]
    return [Profile(bot, sources[bot.home]) for bot in local if bot.home in sources]


@bulk_work()
def conversations(view: View, bot: str | None = None, *, include_merged: bool = False) -> list[Candidate]:
    """Oldest first. Naming the target profile includes the other harnesses, whose merges it takes."""
    found = [each for each in unprotected(view, bot) if _is_candidate(each.sessions, include_merged)]
    lines = openings.ends_of(view, [each.row_id for chain in found for each in chain.sessions], _LINES_AT_EACH_END)
    for each in found:
        each.lines = [line for session in each.sessions for line in lines.get(session.row_id, ())]
    spoken = [each for each in found if any(line.human for line in each.lines)]
    return sorted(spoken, key=lambda each: (each.started_at, each.id))


def unprotected(view: View, bot: str | None = None) -> list[Candidate]:
    """Every conversation outside the protected paths, without its lines."""
    globs = [
        os.path.expandvars(Path(glob).expanduser()) for glob in view.vault.settings.clustering.protected_path_globs
    ]
    found = []
    for owner, profile in _owners(view, bot):
        for chain in conversations_among(recent_sessions(view, bot_id=owner.row_id, background=True)):
            places = {owner.home, *(session.cwd for session in chain if session.cwd)}
            if chain[0].lane == "chat" and not any(_is_protected(place, globs) for place in places):
                found.append(Candidate(chain, owner, profile))
    return found


def ids_of(group: Sequence[Candidate]) -> list[str]:
    return [session for conversation in group for session in conversation.ids]


def excerpt_length(vault: Vault, conversation: Candidate) -> int:
    sources = vault.settings.sources
    generic = next((each for each in sources.generic if each.name == conversation.bot.profile), sources.hermes)
    section = getattr(sources, conversation.bot.harness, generic)
    return int((generic if isinstance(section, list) else section).excerpt_chars_per_session)


def _owners(view: View, name: str | None) -> list[tuple[StoredBot, Profile | None]]:
    local, wanted = local_profiles(view), view.vault.settings.clustering.target_profile
    owners: list[tuple[StoredBot, Profile | None]] = [(profile.bot, profile) for profile in local]
    others = [bot for bot in all_bots(view) if bot.machine == view.vault.machine and bot.harness != "hermes"]
    target = next((profile for profile in local if wanted in (profile.bot.profile, profile.bot.id)), None)
    owners += [(bot, target) for bot in others]
    if name is None:
        return owners
    chosen = find_bot(view, name)
    if owners := [(bot, profile) for bot, profile in owners if chosen in (bot, profile and profile.bot)]:
        return owners
    raise BadRequest(f"{chosen.id} can be tidied only where its home is: {chosen.home} on {chosen.machine_name}.")


def _is_candidate(chain: Sequence[StoredSession], include_merged: bool) -> bool:
    first = chain[0]
    if first.channel == "unknown" or (first.merged and not include_merged):
        return False
    return not any(session.gone or session.archived or session.merged_into for session in chain)


def _is_protected(place: str, globs: Sequence[str]) -> bool:
    """A glob protects what it names and all below; `folder/**` protects the folder too."""
    if not globs:
        return False
    paths = {PurePath(place), Path(os.path.realpath(place))}
    names = [f"{folder}{end}" for path in paths for folder in (path, *path.parents) for end in ("", os.sep)]
    return any(fnmatch(name, pattern) for glob in globs for pattern in (glob, f"*{os.sep}{glob}") for name in names)
