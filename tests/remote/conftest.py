import pytest

from tests.support import servers
from tests.support.commands import Hermarium


@pytest.fixture
def hub(tmp_path):
    """A server on a machine of its own, which has no Hermes."""
    return Hermarium(tmp_path / "hub", HERMES_HOME=tmp_path / "nowhere")


@pytest.fixture
def cloud_hub(hub, postgres, s3):
    hub.configure(vault={"url": servers.new_database(postgres), **servers.new_bucket(s3)})
    return hub
