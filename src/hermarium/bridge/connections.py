"""The servers that the owner has signed in to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from hermarium.addresses import server_address
from hermarium.bridge import local
from hermarium.bridge.json_store import JsonStore
from hermarium.errors import BadRequest, HermariumError, NotFound
from hermarium.harnesses.folders import variable
from hermarium.harnesses.hermes import homes
from hermarium.harnesses.hermes.serve import Unreachable, process
from hermarium.harnesses.hermes.serve.channel import open_channel
from hermarium.harnesses.hermes.serve.rest import Credential, Server
from hermarium.plugin.file_rules import root_of
from hermarium.settings.loading import load_settings

LANDMARKS = 20


class NotRunning(Unreachable):
    """The local server starts with the next send."""


class Connection(Struct, kw_only=True, omit_defaults=True):
    """Has a `url` or, if it is local, the `program` to start and Hermes' `root` folder."""

    name: str
    profile: str | None = None
    url: str | None = None
    credential: Credential = field(default_factory=Credential)
    program: str = ""
    root: str = ""
    landmarks: list[str] = []  # Recent sessions, newest first. They tell which of the vault's bots this is.


class Health(Struct, kw_only=True):
    name: str
    url: str | None
    profile: str | None
    ok: bool
    summary: str


def needs_password(url: str) -> bool:
    with closing(Server(url, Credential())) as server:
        status = server.status()
    if status.auth_required and "basic" not in status.auth_providers:
        raise HermariumError(
            "This server signs in only through a browser. Start `hermes serve` on its loopback with "
            "HERMES_DASHBOARD_SESSION_TOKEN set, and connect through an SSH tunnel."
        )
    return status.auth_required


def connect(folder: Path, url: str, credential: Credential, profile: str | None, name: str | None) -> Health:
    """Nothing is stored unless it works. A connection of the same name is replaced."""
    url = server_address(url)
    if not (credential.token or credential.password):
        raise BadRequest("The token or password is empty.")
    if not (credential.token.isascii() and credential.token.isprintable()):
        raise BadRequest("That is not a token: it has characters that no token has.")
    if needs_password(url) != bool(credential.password):
        wanted = "a password: use --username and --password-stdin" if credential.token else "a token: use --token-stdin"
        raise HermariumError(f"This server takes {wanted}.")
    name = name or _name_for(url.partition("://")[2], profile)
    return _add(folder, Connection(name=name, profile=profile, url=url, credential=credential))


def connect_locally(folder: Path, profile: str | None, name: str | None) -> Health:
    profile = profile or chosen_profile()
    found = {source.profile: source for source in homes.profiles(load_settings(folder))}
    if (source := found.get(profile or homes.ROOT_PROFILE)) is None:
        raise NotFound(
            f"Hermes has no profile {profile or homes.ROOT_PROFILE!r} on this machine. "
            f"It has: {', '.join(found) or 'none. Set HERMES_HOME to its folder'}."
        )
    root = source.home if source.profile == homes.ROOT_PROFILE else source.home.parent.parent
    if any(each.root not in ("", str(root)) for each in _store(folder).whatever_is_readable().values()):
        raise HermariumError("A local connection to another Hermes folder exists. Remove it first, with --remove.")
    name, program = name or _name_for("local", profile), process.find_program()
    try:
        return _add(folder, Connection(name=name, profile=profile, program=program, root=str(root)))
    except BaseException:
        _stop_unused_server(folder)
        raise


def remove(folder: Path, name: str) -> str:
    name = _named(_store(folder).read(), name).name
    with _store(folder).changing() as stored:
        stored.pop(name, None)
    _stop_unused_server(folder)
    return name


def in_use(folder: Path, name: str | None) -> list[Connection]:
    """The one that is named, or those of the profile that HERMES_HOME names, or else all."""
    stored = _store(folder).read()
    if name:
        return [_named(stored, name)]
    if (profile := chosen_profile()) is None:
        return list(stored.values())
    own = [each for each in stored.values() if each.profile == profile]
    # One local server answers for every profile.
    return own or [replace(each, profile=profile) for each in stored.values() if not each.url][:1]


def chosen_profile() -> str | None:
    """The profile that HERMES_HOME points into, as it does for Hermes itself."""
    home = variable("HERMES_HOME")
    return home.name if home and home != root_of(home) else None


def check_connections(folder: Path) -> list[Health]:
    """Tries each one, and starts and stores nothing."""
    checked = []
    for connection in _store(folder).read().values():
        try:
            with closing(Server(*address_of(folder, connection), connection.profile)) as server:
                checked.append(_health(connection, True, _try(server)))
        except NotRunning as error:
            installed = Path(connection.program).exists()
            lost = f"{connection.program} is gone. Run `hermarium connect --local` again."
            checked.append(_health(connection, installed, str(error) if installed else lost))
        except HermariumError as error:
            checked.append(_health(connection, False, str(error)))
    return checked


def address_of(folder: Path, connection: Connection, *, start: bool = False) -> tuple[str, Credential]:
    if connection.url:
        return connection.url, connection.credential
    started = local.ensure(folder, connection.program, Path(connection.root)) if start else local.running(folder)
    if started is None:
        raise NotRunning("The local `hermes serve` is not running. The next send starts it.")
    return started.url, Credential(token=started.token)


@contextmanager
def amending(folder: Path, connection: Connection) -> Iterator[Connection]:
    """The stored record. If it has been replaced meanwhile, changes go nowhere."""
    with _store(folder).changing() as stored:
        same = stored.get(connection.name)
        yield same if same and (same.url, same.profile) == (connection.url, connection.profile) else connection


def secrets_in(folder: Path) -> list[str]:
    stored = _store(folder).whatever_is_readable().values()
    return [*local.tokens(folder), *(secret for each in stored for secret in each.credential.secrets())]


def _add(folder: Path, connection: Connection) -> Health:
    with closing(Server(*address_of(folder, connection, start=True), connection.profile)) as server:
        summary = _try(server)
        connection.landmarks = [each.id for each in server.recent(LANDMARKS)]
    with _store(folder).changing() as stored:
        stored[connection.name] = connection
    _stop_unused_server(folder)
    return _health(connection, True, summary)


def _try(server: Server) -> str:
    version = server.status().version
    server.recent(1)
    with open_channel(server):
        return f"Signed in to Hermes {version}."


def _stop_unused_server(folder: Path) -> None:
    if all(each.url for each in _store(folder).whatever_is_readable().values()):
        local.stop(folder)


def _named(stored: dict[str, Connection], name: str) -> Connection:
    found = [stored[name]] if name in stored else [each for each in stored.values() if each.url == name.rstrip("/")]
    if len(found) != 1:
        raise NotFound(f"No one connection is called {name!r}. The connections are: {', '.join(stored) or 'none'}.")
    return found[0]


def _name_for(place: str, profile: str | None) -> str:
    return f"{profile}@{place}" if profile else place


def _health(connection: Connection, ok: bool, summary: str) -> Health:
    return Health(name=connection.name, url=connection.url, profile=connection.profile, ok=ok, summary=summary)


def _store(folder: Path) -> JsonStore[Connection]:
    return JsonStore(folder, "connections", Connection)
