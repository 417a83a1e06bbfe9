import pytest

from tests.support.browser import browse, chromium  # noqa: F401
from tests.support.model_server import ModelServer
from tests.tidy.homes import Advisor, upgrade


@pytest.fixture
def newer(hermes):
    upgrade(hermes)
    return hermes


@pytest.fixture
def advisor(hermarium):
    """The configured model. `advisor.llm` is its section of the settings."""
    advisor = Advisor()
    with ModelServer(auxiliary=advisor) as advisor.server:
        advisor.llm = {"backend": "openai_compatible", "base_url": advisor.server.base_url, "model": "small"}
        hermarium.configure(llm=advisor.llm)
        yield advisor
