"""Gives a replaced machine its history back from the server that it pushed to."""

import platform
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hermarium.codec import stable_id
from hermarium.errors import BadRequest, NotFound
from hermarium.model import Problem
from hermarium.remote.client import Refusal, Server
from hermarium.remote.pages import bot_to_send, closing_delivery, delivery_of, pages_of
from hermarium.remote.protocol import MOST_RECORDS, Delivery, Introduced
from hermarium.remote.receive import take_in
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries import changes
from hermarium.vault.queries.changes import Point
from hermarium.vault.writing.registry import enrol
from hermarium.vault.writing.senders import add_sender, namesakes, same_bots
from hermarium.vault.writing.sync_state import local_bots


class Fetched(Struct):
    bots: list[str] = []
    messages: int = 0
    files: int = 0
    errors: list[Problem] = []


def offered_bots(view: View) -> list[Introduced]:
    view.scope.require_owner()
    rows = changes.bot_rows(view)
    return [Introduced(bot_to_send(view, row), changes.first_rows(view, row.id)[-MOST_RECORDS:]) for row in rows]


def offered_records(view: View, key: str, after: str) -> list[Delivery]:
    """As few deliveries as lead to a later cursor, and none once the bot has no more."""
    view.scope.require_owner()
    row = next((each for each in changes.bot_rows(view) if each.key == key), None)
    if row is None:
        raise NotFound("There is no bot with that key.")
    if len(numbers := after.split()) > len(Point._fields) or not all(
        each.isdecimal() and len(each) < 19 for each in numbers
    ):
        raise BadRequest("`after` is the cursor of an earlier answer.")
    start, bot = Point(*map(int, numbers)), bot_to_send(view, row)
    deliveries: list[Delivery] = []
    for page in pages_of(view, row, start) if row.seq > start.floor else ():
        deliveries.append(delivery_of(bot, page.records, page.sessions))
        if page.reached != start:
            deliveries += [closing_delivery(view, row, bot)] if page.last else []
            deliveries[-1].cursor = " ".join(map(str, page.reached))
            break
    return deliveries


def fetch(vault: Vault, server: Server, machine: str | None) -> Fetched:
    """The machine's bots become this one's. Fetching again adds only what is lacking."""
    offered, fetched = _of_machine(server.bots(), machine or platform.node()), Fetched()
    for key, bot_id in _enrolled(vault, offered).items():
        after = ""
        while deliveries := server.deliveries(key, after):
            after = deliveries[-1].cursor or ""
            for delivery in deliveries:
                _download(vault, server, delivery, fetched)
                delivery.bot.machine, delivery.cursor, delivery.problems = vault.machine, None, None
                receipt = take_in(vault, delivery, lambda _, bot_id=bot_id: bot_id)  # type: ignore[misc]
                fetched.messages += receipt.messages
                fetched.files += receipt.files
                fetched.bots += {receipt.bot} - set(fetched.bots)
    return fetched


def _of_machine(offered: Sequence[Introduced], machine: str) -> list[Introduced]:
    if own := [each for each in offered if machine in (each.bot.machine, each.bot.machine_name)]:
        if len(ids := {each.bot.machine for each in own}) > 1:
            raise BadRequest(f"Several machines are called {machine}. Give --machine one of {', '.join(sorted(ids))}.")
        return own
    names = ", ".join(sorted({each.bot.machine_name for each in offered})) or "none"
    raise NotFound(f"The server has no bots of {machine}. Name one of its machines with --machine: {names}.")


def _enrolled(vault: Vault, offered: Sequence[Introduced]) -> dict[str, int]:
    """By its key on the server, the row id that each bot has here. A bot that was synced already is not doubled."""
    local, ids = local_bots(vault), {}
    with vault.read(OWNER) as view:
        found = same_bots(view, local, [(each.bot, each.first_rows) for each in offered])
    others = [bot for bot in local if bot not in found.values()]
    found |= namesakes(others, (each.bot for each in offered if each.bot.key not in found))
    with vault.write() as transaction:
        for each in offered:
            key = each.bot.key
            own = replace(each.bot, machine=vault.machine, machine_name=platform.node())
            new = replace(own, key=stable_id(vault.machine, key))
            ids[key] = found[key].id if key in found else enrol(transaction, vault.settings, new)
            add_sender(transaction, own, ids[key])  # Merges name bots by these keys.
    return ids


def _download(vault: Vault, server: Server, delivery: Delivery, fetched: Fetched) -> None:
    for file in delivery.records.files:
        if file.sha256 and vault.blobs.size(file.sha256) is None:
            try:
                vault.blobs.put(server.download(file.sha256), expected=file.sha256)
            except (Refusal, BadRequest) as error:
                file.sha256, file.missing = None, "lost on the server"
                fetched.errors.append(Problem(f"file {file.name}", str(error)))
