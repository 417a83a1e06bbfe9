from playwright.sync_api import expect

from tests.support import TOKEN
from tests.support.browser import serious_findings


def test_a_browser_without_a_token_can_paste_one(hermarium, hermes, browse):
    with hermarium.serving() as client:
        page = browse(client, "/usage", token=None)
        assert "401" in page.errors.pop()
        assert serious_findings(page) == []
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("heading", name="Usage")).to_be_visible()
        assert TOKEN not in page.url
