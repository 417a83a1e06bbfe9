"""Every test runs with a scratch HOME, so that none can see this machine's own agents."""

import os

import pytest
from hypothesis import HealthCheck, settings

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.vault import Vault
from tests.support import JUNE_22, TOKEN, servers
from tests.support.commands import Hermarium

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_POINTERS = ("HERMES_", "HERMARIUM_", "XDG_", "CLAUDE", "CODEX_", "OPENCODE_", "GOOSE_", "AIDER_", "TV_", "AWS_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(_POINTERS) or name in ("STATE_DB", "PORT", "HOST", "LOCALAPPDATA", "APPDATA"):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    variables = {"HOME": home, "USERPROFILE": home, "HERMARIUM_HOME": tmp_path / "data", "TZ": "UTC"}
    for name, value in (variables | {"HERMARIUM_TOKEN": TOKEN}).items():
        monkeypatch.setenv(name, str(value))
    return home


@pytest.fixture
def profile(home):
    """Makes made-up Hermes profiles: `profile()` the root, `profile("piccolo")` a named one."""
    made = []

    def make(name=None, **options):
        made.append(SyntheticHome(home / ".hermes" / (f"profiles/{name}" if name else ""), JUNE_22, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def hermes(profile):
    return profile()


@pytest.fixture
def hermarium(tmp_path):
    return Hermarium(tmp_path / "data")


@pytest.fixture
def vault(hermarium):
    """Opened with the settings as they are now, so call `hermarium.configure` in an earlier fixture."""
    with Vault(hermarium.folder) as opened:
        yield opened


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def s3():
    with servers.s3_server() as endpoint:
        yield endpoint


@pytest.fixture(params=["sqlite", "postgres"])
def each_engine(request, hermarium):
    """Runs a test once for each database, and gives the `vault` settings, which it has already applied."""
    chosen = {"url": servers.new_database(request.getfixturevalue("postgres"))} if request.param == "postgres" else {}
    hermarium.configure(vault=chosen)
    return chosen
