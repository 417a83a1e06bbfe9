import pytest

from tests.support.newer_hermes import TOKEN, NewerHermes


@pytest.fixture
def newer(hermarium):
    """The stand-in for 0.22, which `hermarium` is connected to."""
    with NewerHermes() as server:
        hermarium.run("connect", server.url, "--token-stdin", "--name", "vps", stdin=TOKEN)
        yield server
