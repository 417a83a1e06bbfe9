from tests.support.browser import browse, chromium  # noqa: F401
from tests.support.captured import host  # noqa: F401
