"""Tells the addresses in the settings when an alert begins, and when it ends.

What each address has been told, and what it has yet to be told, is in a file, so a restart repeats and loses nothing.
"""

import logging
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct
lazy import apprise

from hermarium import disk
from hermarium.codec import dumps, stable_id
from hermarium.errors import HermariumError
from hermarium.history.links import base_url
from hermarium.model import Problem
from hermarium.vault import OWNER, Vault
from hermarium.vault.writing.derivation_state import bots_to_derive
from hermarium.watch.alerts import list_alerts

_MOST_IN_A_NOTICE = 8
_MOST_WAITING = 200


class _Recipient(Struct):
    told: dict[str, str] = {}  # By topic, the alerts that have begun and not ended.
    waiting: list[str] = []


def notify(vault: Vault) -> list[Problem]:
    """All that an address is due goes in one notice. Returns those that couldn't be reached, which are tried again."""
    addresses, path = vault.settings.alerts.notify, vault.folder / "notices.json"
    if not addresses or any(bot.stale for bot in bots_to_derive(vault)):  # Half a history would raise false alerts.
        return []
    with FileLock(path.with_suffix(".lock")):
        with vault.read(OWNER) as view:
            alerts = {alert.topic: alert for alert in list_alerts(view, everything=True)}
        stored, base = _load(path), base_url(vault.settings)
        recipients = {key: stored.get(key, _Recipient()) for key in map(stable_id, addresses)}
        for each in recipients.values():
            each.waiting += [f"Over: {each.told.pop(topic)}" for topic in each.told.keys() - alerts.keys()]
            for topic, alert in alerts.items():
                if topic not in each.told and not alert.dismissed:
                    each.told[topic] = alert.message
                    each.waiting.append(f"{alert.message}\n{alert.advice}\n{base}{alert.url}")
            del each.waiting[:-_MOST_WAITING]
        _save(path, recipients)
        problems = []
        for address in addresses:
            if waiting := recipients[stable_id(address)].waiting:
                if problem := _send(address, _as_one(waiting, base)):
                    problems.append(problem)
                else:
                    waiting.clear()
                    _save(path, recipients)
    return problems


def send_test(vault: Vault) -> list[Problem]:
    if not vault.settings.alerts.notify:
        raise HermariumError(f"There is nowhere to send it. Set `alerts.notify` in {vault.folder / 'config.yaml'}.")
    sent = (_send(address, "This is a test. Alerts will arrive here.") for address in vault.settings.alerts.notify)
    return list(filter(None, sent))


def _as_one(notices: list[str], base: str) -> str:
    more = len(notices) - _MOST_IN_A_NOTICE
    return "\n\n".join([*notices[-_MOST_IN_A_NOTICE:], *([f"And {more} more: {base}/apps/bots"] if more > 0 else [])])


def _send(address: str, text: str) -> Problem | None:
    logging.getLogger("apprise").disabled = True  # Its warnings quote the address, which holds a key.
    service, name = (
        apprise.Apprise(),
        f"alerts.notify ({address.partition('://')[0][:20] if '://' in address else '?'})",
    )
    if not service.add(address):
        return Problem(name, "Apprise doesn't understand this address.")
    # Names come from chats, and some services would take "@everyone" in one for an order.
    body = text.replace("@", "@\N{ZERO WIDTH SPACE}")
    sent = service.notify(body=body, title="Hermarium", body_format=apprise.NotifyFormat.TEXT)
    return None if sent else Problem(name, "The service couldn't be reached, or refused the notice.")


def _load(path: Path) -> dict[str, _Recipient]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _Recipient])
    except FileNotFoundError, msgspec.DecodeError:
        return {}


def _save(path: Path, recipients: dict[str, _Recipient]) -> None:
    if recipients != _load(path):
        disk.write_durably(path, dumps(recipients).encode())
