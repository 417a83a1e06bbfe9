"""Recognises a machine that comes back with a new vault, so that its bots are not doubled."""

from hermarium.errors import BadRequest
from hermarium.remote.protocol import VERSION, Introduction, ServerState
from hermarium.remote.receive import checked_bot
from hermarium.vault import OWNER, Scope, Vault, View
from hermarium.vault.owner.tokens import claim_machine
from hermarium.vault.queries.changes import bot_rows
from hermarium.vault.writing.senders import add_sender, admit, all_senders, namesakes, same_bots, senders_of


def server_state(vault: Vault, scope: Scope) -> ServerState:
    own = senders_of(vault, scope)
    return ServerState(VERSION, {each.key: each.cursor for each in own}, [each.key for each in own if each.forgotten])


def introduce(vault: Vault, scope: Scope, introduction: Introduction) -> ServerState:
    scope.require_writer()
    machine, arriving = (
        introduction.machine,
        [(checked_bot(vault, each.bot), each.first_rows) for each in introduction.bots],
    )
    if any(bot.machine != machine for bot, _ in arriving):
        raise BadRequest("An introduction holds the bots of one machine.")
    with vault.write() as transaction:
        view = View(vault, OWNER, transaction.connection)
        senders, pushed = all_senders(view), [bot for bot in bot_rows(view) if bot.machine != vault.machine]
        shown = {bot.id for bot in same_bots(view, pushed, arriving, as_proof=True).values()}
        proven = {each.machine for each in senders if each.bot_id in shown}
        claim_machine(transaction, scope, machine, proven)

        names = {bot.machine_name for bot, _ in arriving}
        known = {each.key: each.bot_id for each in senders}
        taken = {known.get(bot.key) for bot, _ in arriving}
        new = [(bot, rows) for bot, rows in arriving if bot.key not in known]
        found = same_bots(view, [bot for bot in pushed if bot.id not in taken], new)
        taken |= {bot.id for bot in found.values()}
        # A profile may also have been copied to a machine whose other bots only share their names.
        returned = {machine} | {bot.machine for bot in pushed if bot.machine in proven and bot.machine_name in names}
        others = [bot for bot in pushed if bot.id not in taken and bot.machine in returned]
        found |= namesakes(others, (bot for bot, _ in new if bot.key not in found))
        for bot, _ in new:
            if bot.key in found:
                add_sender(transaction, bot, found[bot.key].id)
            admit(transaction, vault.settings, scope, bot)
    return server_state(vault, scope)
