"""Where tidy keeps its files."""

from pathlib import Path

from hermarium.vault import Vault


def archive(vault: Vault) -> Path:
    return vault.settings.archive.dir or vault.folder / "archive"


def failures(vault: Vault) -> Path:
    return vault.settings.archive.failures_path or archive(vault) / "failures.jsonl"


def digests(vault: Vault) -> Path:
    return vault.folder / "digests"


def written_findings(vault: Vault) -> Path:
    return vault.folder / "tidy" / "memory"


def answers(vault: Vault) -> Path:
    return vault.folder / "tidy" / "answers"


def dismissed(vault: Vault) -> Path:
    return vault.folder / "tidy" / "dismissed.json"
