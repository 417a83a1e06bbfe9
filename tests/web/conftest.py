from contextlib import ExitStack

import pytest

from tests.support import TOKEN
from tests.support.browser import browse, chromium  # noqa: F401


@pytest.fixture
def app(hermarium):
    """`app()` syncs, and gives a client that asks for pages as a browser does."""
    with ExitStack() as clients:

        def opened(token=TOKEN, status=0):
            hermarium.run("sync", status=status)
            client = clients.enter_context(hermarium.app(token))
            client.headers["Accept"] = "text/html"
            return client

        yield opened
