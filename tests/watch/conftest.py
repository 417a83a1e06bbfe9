import time

import pytest

from hermarium.codec import loads
from tests.support.loopback import LoopbackServer, json_answer


class Receiver(LoopbackServer):
    """Takes notices as Apprise's `json://` sends them."""

    def __init__(self):
        self.notices, self.down = [], False

    @property
    def address(self):
        return self.url.replace("http", "json") + "/s3cret-path"

    def answer(self, method, path, headers, body):
        if self.down:
            return json_answer({}, 503)
        self.notices.append(loads(body)["message"])
        return json_answer({})


@pytest.fixture
def receiver(hermarium):
    with Receiver() as server:
        hermarium.configure(alerts={"notify": [server.address]})
        yield server


@pytest.fixture
def hermes(hermes):
    """Its history begins some hours ago, since alerts are about the present."""
    hermes.now = time.time() - 6 * 3600
    return hermes
