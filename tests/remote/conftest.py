from contextlib import ExitStack, closing

import pytest

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support import JUNE_22, servers
from tests.support.commands import Hermarium


@pytest.fixture
def hub(tmp_path):
    """A server on a machine of its own, which has no Hermes."""
    return Hermarium(tmp_path / "hub", HERMES_HOME=tmp_path / "nowhere")


@pytest.fixture
def cloud_hub(hub, postgres, s3):
    hub.configure(vault={"url": servers.new_database(postgres), **servers.new_bucket(s3)})
    return hub


@pytest.fixture
def machine(tmp_path):
    """Makes another machine: its Hermes and its Hermarium."""
    with ExitStack() as cleanup:

        def make(name):
            home = tmp_path / name / ".hermes"
            hermes = cleanup.enter_context(closing(SyntheticHome(home, JUNE_22 + 1000)))
            return hermes, Hermarium(tmp_path / name / "data", HERMES_HOME=home)

        yield make


def pusher(hub, name="laptop"):
    return hub.json("token", "create", name, "--push")["token"]


def push(hermarium, client, token=None, **options):
    return hermarium.json("push", client.base_url, *(["--token-stdin"] if token else []), stdin=token, **options)
