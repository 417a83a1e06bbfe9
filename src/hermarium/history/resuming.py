"""The command that resumes a conversation in its own harness."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from hermarium.harnesses.hermes.homes import ROOT_PROFILE
from hermarium.vault import View
from hermarium.vault.queries.bots import StoredBot, all_bots
from hermarium.vault.queries.sessions import StoredSession

_OTHERS = {
    "claude_code": ("claude", "--resume"),
    "codex": ("codex", "resume"),
    "opencode": ("opencode", "--session"),
    "goose": ("goose", "session", "--resume", "--session-id"),
}


def resume_command(bot: StoredBot, session_id: str) -> str | None:
    if bot.harness != "hermes":
        return shlex.join([*_OTHERS[bot.harness], session_id]) if bot.harness in _OTHERS else None
    # Unless a profile is named, Hermes goes by its `active_profile` file.
    named = bot.profile != ROOT_PROFILE or Path(bot.home, "active_profile").exists()
    return shlex.join(["hermes", *["-p", bot.profile] * named, "-r", session_id])


def command_for(view: View, chain: Sequence[StoredSession]) -> str | None:
    """It resumes the conversation's last session, and is None once that has left its harness."""
    last = chain[-1]
    return None if last.gone else resume_command(next(b for b in all_bots(view) if b.row_id == last.bot_id), last.id)
