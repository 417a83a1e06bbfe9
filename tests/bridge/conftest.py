import pytest

from tests.support.scripted_serve import TOKEN, ScriptedServe


@pytest.fixture
def scripted(hermarium):
    """A scripted server, which `hermarium` is connected to."""
    with ScriptedServe() as server:
        hermarium.run("connect", server.url, "--token-stdin", "--name", "vps", stdin=TOKEN)
        yield server
