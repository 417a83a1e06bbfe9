from playwright.sync_api import expect

from tests.support import TOKEN
from tests.support.browser import serious_findings


def test_a_browser_without_a_token_can_paste_one(hermarium, hermes, browse):
    with hermarium.serving() as client:
        page = browse(client, "/api/bots", token=None)
        assert "401" in page.errors.pop()
        assert serious_findings(page) == []
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", name="Sign in")).to_have_count(0)
        assert TOKEN not in page.url
        page.errors.clear()
