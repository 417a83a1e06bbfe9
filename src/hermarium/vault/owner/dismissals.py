"""The alerts that the owner doesn't want to see again."""

from hermarium.vault import Scope, Vault
from hermarium.vault.schema import dismissed_alerts


def set_dismissed(vault: Vault, scope: Scope, alert: str, *, dismissed: bool) -> None:
    scope.require_owner()
    with vault.write() as transaction:
        transaction.delete(dismissed_alerts.c.alert, [alert])
        transaction.insert(dismissed_alerts, ["alert"], [(alert,)] if dismissed else [])
