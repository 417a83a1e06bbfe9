"""The skill that lets Hermes run tidy for its owner."""

import shlex
import sys
from importlib.resources import files
from pathlib import Path

from hermarium.errors import NotFound
from hermarium.harnesses.hermes import homes, skills
from hermarium.tidy.grouping.conversations import local_profiles
from hermarium.vault import View
from hermarium.vault.queries.bots import find_bot


def install(view: View, bot: str | None = None) -> Path:
    """Into one profile, by default the root."""
    chosen = find_bot(view, bot) if bot else None
    for profile in local_profiles(view):
        if profile.bot == chosen if chosen else profile.bot.profile == homes.ROOT_PROFILE:
            return skills.install(profile.source.home, "productivity", "hermarium-tidy", _text(view.vault.folder))
    raise NotFound(f"{chosen.id if chosen else 'The root profile'} is not a Hermes home on this machine.")


def _text(folder: Path) -> str:
    """Hermes' shell may have another PATH and HOME, so the skill names this very program and data folder."""
    command = shlex.join(
        ["env", f"HERMARIUM_HOME={folder.as_posix()}", Path(sys.executable).as_posix(), "-m", "hermarium"]
    )
    return files(__package__).joinpath("SKILL.md").read_text(encoding="utf-8").replace("{command}", command)
