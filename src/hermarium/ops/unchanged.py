"""Lets `hermarium sync` finish without opening the vault, whose libraries take longer to load than the rest to run."""

from pathlib import Path

from hermarium import disk, harnesses
from hermarium.codec import stable_id
from hermarium.harnesses.hermes.spool import spools_in
from hermarium.settings import load_settings


class Unchanged:
    """The sources as they are before a sync, to compare with how they were before the last one that went well."""

    def __init__(self, folder: Path) -> None:
        settings, self._folder, self._note = load_settings(folder), folder, folder / "last-sync"
        self._usable = not settings.vault.url  # Nothing on this disk shows what happens to a database elsewhere.
        sources = [(each.profile, each.home, each.safe_stamp()) for each in harnesses.discover(settings)]
        self._sources = stable_id(sources, settings, disk.stamp(*sorted(spools_in(folder).glob("*/*"))))

    def _state(self) -> str:
        return stable_id(self._sources, disk.stamp(self._folder / "vault.db", self._folder / "vault.db-wal"))

    def holds(self) -> bool:
        if self._usable and self._note.exists() and self._note.read_text(encoding="utf-8") == self._state():
            self._note.touch()
            return True
        return False

    def remember(self) -> None:
        """Once the vault is closed, since closing it writes to it."""
        self._note.write_text(self._state(), encoding="utf-8")
