"""Tidy's part in forgetting sessions."""

from collections.abc import Iterable
from pathlib import Path

from hermarium.tidy import answers
from hermarium.tidy.memory import files as memory
from hermarium.tidy.undo.archive import Archive
from hermarium.vault import Vault


def forget_sessions(vault: Vault, session_ids: Iterable[str]) -> list[Path]:
    """Remove the verdicts, drafts, digests and findings that draw on these sessions.

    Returns the restore bundles that still hold them. Those may be the only copy, so `purge-archive` removes them.
    """
    sessions, archive, kept = set(session_ids), Archive(vault), []
    answers.forget(vault, sessions)
    memory.forget(vault, sessions)
    for change in archive.changes:
        if sessions & {change.merged, *(each.session for each in change.sources)}:
            archive.digest_path(change).unlink(missing_ok=True)
            kept.append(archive.bundle_path(change))
    return [path for path in kept if path.exists()]
