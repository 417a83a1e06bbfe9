"""Real Chromium. A conftest imports the `chromium` and `browse` fixtures from here."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support import TOKEN

_SERVER_STOPPED = re.compile("net::ERR_(CONNECTION_REFUSED|CONNECTION_RESET|EMPTY_RESPONSE)")
DESKTOP = {"viewport": {"width": 1280, "height": 860}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped, so it starts before a test's scratch HOME, and its event loop ends before other modules run."""
    with sync_playwright() as playwright:
        found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        if not found and not Path(playwright.chromium.executable_path).exists():
            subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], check=True)
        browser = playwright.chromium.launch(executable_path=found or playwright.chromium.executable_path)
        yield browser
        browser.close()


@pytest.fixture
def browse(chromium):
    """`browse(client, path)` gives a signed-in page of `hermarium.serving()`. Any console error fails the test.

    Options go to Playwright's context: `**PHONE`, `locale="pt-PT"`, `color_scheme="dark"`.
    A test that expects an error removes it from `page.errors`.
    """
    contexts, errors = [], []

    def on_console(message):
        # A test stops its server before its pages, which may still be asking.
        if message.type == "error" and not _SERVER_STOPPED.search(message.text):
            errors.append(f"{message.text} at {message.location['url']}")

    def open_page(client, path="/", token=TOKEN, **options):
        address = str(client.base_url).rstrip("/")
        contexts.append(chromium.new_context(base_url=address, **({"locale": "en-US"} | DESKTOP | options)))
        page = contexts[-1].new_page()
        page.errors = errors
        page.set_default_timeout(30_000)
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(str(error)))
        if token:
            page.request.get("/api/bots", params={"token": token})
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors, errors


def serious_findings(page):
    """What axe rates as serious or critical."""
    violations = Axe().run(page).response["violations"]
    return [
        f"{each['id']}: {node['html'][:160]} {node['failureSummary']}"
        for each in violations
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:3]
    ]


def overflows(page):
    """Whether the page is wider than its window."""
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
