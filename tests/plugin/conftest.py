from tests.support.captured import host  # noqa: F401
