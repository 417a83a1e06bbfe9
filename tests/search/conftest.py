from tests.support.browser import browse, chromium  # noqa: F401
