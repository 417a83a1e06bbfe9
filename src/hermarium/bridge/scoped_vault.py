"""The vault, as far as one MCP server may see it."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from hermarium.bridge import connections
from hermarium.bridge.access import Access
from hermarium.bridge.link import Link
from hermarium.bridge.vault_source import VaultSource
from hermarium.errors import Forbidden, HermariumError, NotFound
from hermarium.harnesses.hermes.homes import ROOT_PROFILE
from hermarium.sync.freshness import catch_up
from hermarium.vault import OWNER, Scope, Vault, VaultError, View
from hermarium.vault.owner.tokens import scope_of_token
from hermarium.vault.queries.bots import StoredBot, all_bots, find_bot, problems_by_bot
from hermarium.vault.queries.latest import holders_of

_LONGEST_SYNC = 20.0
BEHIND = "The vault is still importing, so this may be behind."
_ABSENT = (
    "The vault holds no history of the connection {}. If that is another machine, "
    "run `hermarium push` there to this vault, or name a bot with `hermarium mcp --bot`."
)


class ScopedVault:
    def __init__(self, access: Access) -> None:
        self._access, self._lock = access, threading.Lock()
        self._vault: Vault | None = None
        self._known: dict[tuple[str, str | None], str] = {}  # The key of each connection's bot, once it is found.

    @contextmanager
    def read(self, links: Sequence[Link]) -> Iterator[VaultSource]:
        notes: list[str] = []
        try:
            with self._lock:
                vault = self._vault = self._vault or Vault(self._access.folder)
            allowed = self._allowed(vault)
            for link in links:
                if link.connection.url and _place(link) not in self._known:
                    _refresh_landmarks(link)  # Before the sync, so that a bot of this machine is sure to have them.
            notes += [BEHIND] * is_behind(vault)
            with vault.read(allowed) as view:
                added = [find_bot(view, name) for name in self._access.bots]
                every = all_bots(view) if self._access.all_bots else []
                linked = [self._bot_of(view, link) for link in links]
                usual = [] if links or added else _default_bots(view, every)
            main = (linked or added or usual)[0]
            bots = list(dict.fromkeys(filter(None, [*linked, *usual, *added, *every])))
            notes += [_ABSENT.format(link.connection.name) for link, bot in zip(links, linked, strict=True) if not bot]
            if not bots:
                raise NotFound("There is nothing to read.")
            with vault.read(allowed.narrowed(bot.row_id for bot in bots)) as view:
                failing = problems_by_bot(view)
                notes += [
                    f"Part of {bot.id} could not be read; `hermarium sync` tells why."
                    for bot in bots
                    if bot.row_id in failing
                ]
                yield VaultSource(view, main, notes)
        except NotFound as absence:
            raise NotFound(" ".join([str(absence), *notes])) from None
        except VaultError:
            raise HermariumError("The vault can't be read. `hermarium doctor` tells why.") from None

    def _allowed(self, vault: Vault) -> Scope:
        token = self._access.limited_token()
        scope = scope_of_token(vault, token) if token else OWNER
        if scope is None or scope.pusher:
            raise Forbidden(
                "HERMARIUM_TOKEN may not read: it is revoked, mistyped or only for pushing. "
                "The owner can make another with `hermarium token create NAME --bot BOT`."
            )
        return scope

    def _bot_of(self, view: View, link: Link) -> StoredBot | None:
        """An address says nothing, since a tunnel is loopback too, and every machine has a `default`. Sessions do."""
        connection, bots = link.connection, all_bots(view)
        if not connection.url:
            return _local_bot(view, connection.profile or ROOT_PROFILE)
        if _place(link) not in self._known:
            held, landmarks = holders_of(view, connection.landmarks), connection.landmarks
            # A pushed history may lag. One on this machine that lacks the newest session is only an old copy.
            fitting = [bot for bot in bots if bot.row_id in held]
            fitting = [bot for bot in fitting if bot.machine != view.vault.machine or landmarks[0] in held[bot.row_id]]
            most = max((len(held[bot.row_id]) for bot in fitting), default=0)
            best = [bot for bot in fitting if len(held[bot.row_id]) == most]
            if len(best) != 1:
                return None
            self._known[_place(link)] = best[0].key
        return next((bot for bot in bots if bot.key == self._known[_place(link)]), None)


def _place(link: Link) -> tuple[str, str | None]:
    return link.connection.url or "", link.connection.profile


def _refresh_landmarks(link: Link) -> None:
    with suppress(HermariumError):  # The stored ones serve while the server is away.
        link.connection.landmarks = [each.id for each in link.server().recent(connections.LANDMARKS)]
        with connections.amending(link.folder, link.connection) as stored:
            stored.landmarks = link.connection.landmarks


def is_behind(vault: Vault) -> bool:
    """A first import can outlast the client's patience, so it goes on while the agent gets what there is."""
    behind = Future[bool]()

    def bring_up_to_date() -> None:
        try:
            behind.set_result(catch_up(vault).behind)
        except Exception as error:
            behind.set_exception(error)

    threading.Thread(target=bring_up_to_date, daemon=True).start()
    try:
        return behind.result(_LONGEST_SYNC)
    except TimeoutError:
        return True


def _local_bot(view: View, profile: str) -> StoredBot | None:
    wanted = ("hermes", view.vault.machine, profile)
    found = [bot for bot in all_bots(view) if (bot.harness, bot.machine, bot.profile) == wanted]
    return found[0] if len(found) == 1 else None


def _default_bots(view: View, every: list[StoredBot]) -> list[StoredBot]:
    """All that a limited token has. For the owner, the profile in HERMES_HOME, or else the only Hermes bot."""
    if not view.scope.owner and (granted := all_bots(view)):
        return granted
    bots = [bot for bot in all_bots(view) if bot.harness == "hermes"]
    profile = connections.chosen_profile()
    if bot := _local_bot(view, profile or ROOT_PROFILE) or (bots[0] if len(bots) == 1 and not profile else None):
        return [bot]
    if every:
        return every
    if profile:
        raise NotFound(f"Hermes has no profile {profile!r}. Check HERMES_HOME in this client's set-up.")
    if bots:
        raise NotFound(
            "There are several bots. Add `--bot BOT` or `--all-bots` to `hermarium mcp` in this client's set-up."
        )
    raise NotFound("No Hermes was found. Set HERMES_HOME in this client's set-up, or run `hermarium connect URL`.")
