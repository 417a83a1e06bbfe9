"""`check`: is everything that the vault should hold there, and whole?"""

from msgspec import Struct

from hermarium.sync import derive_pending, sync_lock
from hermarium.sync.progress import ShowProgress
from hermarium.vault import OWNER, Vault, VaultError
from hermarium.vault.upkeep import integrity
from hermarium.vault.writing.derivation_state import forget_derivations


class Fault(Struct):
    message: str
    remedy: str


class Checked(Struct):
    ok: bool
    faults: list[Fault]
    rebuilt: bool


def check(vault: Vault, *, rebuild: bool = False, progress: ShowProgress = lambda done, total: None) -> Checked:
    if rebuild:
        with sync_lock(vault):
            forget_derivations(vault)
            derive_pending(vault, progress)
            integrity.rebuild(vault)
    restore, faults = "Go back to a backup, then sync.", []
    try:
        with vault.read(OWNER) as view:
            faults += [Fault(each, restore) for each in integrity.damaged_records(view)]
            if not faults:  # The rest is worked out from the records.
                faults += [Fault(each, "Run `hermarium check --rebuild`.") for each in integrity.stale_derived(view)]
            faults += [Fault(each, "Copy the blob back from a backup.") for each in integrity.damaged_blobs(view)]
    except VaultError as error:
        faults.append(Fault(str(error), "Try `hermarium check --rebuild`, or else go back to a backup."))
    return Checked(not faults, faults, rebuild)
