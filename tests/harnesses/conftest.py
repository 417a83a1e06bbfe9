import pytest


@pytest.fixture
def enable(home, hermarium):
    """Makes a builder from `tests.support.agents`, and switches its source on."""

    def make(builder):
        agent = builder(home)
        hermarium.configure(sources=agent.settings)
        return agent

    return make
