"""`check`: is everything that the vault should hold there, and whole?"""

from contextlib import suppress

from msgspec import Struct

from hermarium.sync import Busy, derive_pending, sync_lock
from hermarium.sync.progress import ShowProgress
from hermarium.vault import OWNER, Vault, VaultError
from hermarium.vault.upkeep import integrity
from hermarium.vault.upkeep.leftovers import clear_leftovers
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
        with suppress(Busy), sync_lock(vault, wait=0):  # A sync that holds the lock does this itself.
            clear_leftovers(vault)
        with vault.read(OWNER) as view:
            faults += [Fault(each, restore) for each in integrity.damaged_records(view)]
            if not faults:  # The rest is worked out from the records.
                faults += [Fault(each, "Run `hermarium check --rebuild`.") for each in integrity.stale_derived(view)]
            damaged = list(integrity.damaged_blobs(view))
        for sha256, fault in damaged:
            machine = integrity.ask_for_blob(vault, sha256)
            remedy = f"Run `hermarium push` on {machine}, or copy" if machine else "Copy"
            faults.append(Fault(fault, f"{remedy} blobs/{vault.blobs.key(sha256)} back from a backup."))
    except VaultError as error:
        faults.append(Fault(str(error), "Try `hermarium check --rebuild`, or else go back to a backup."))
    return Checked(not faults, faults, rebuild)
