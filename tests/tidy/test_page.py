import re

from playwright.sync_api import expect

from hermarium.vault import Scope
from tests.support.browser import PHONE, overflows, serious_findings
from tests.tidy.homes import REQUEST, listed, resends, tables


def actions(page, name):
    return re.findall(rf'action="([^"]+/{name})"', page.text)


def test_the_owner_dismisses_applies_and_undoes_in_a_browser(hermes, hermarium, browse):
    pair = resends(hermes)
    resends(hermes, "why does <img src=x onerror=alert(1)> not load here")
    before = tables(hermes.home)
    hermarium.run("sync")
    with hermarium.serving() as client:
        assert not overflows(browse(client, "/tidy", **PHONE))
        page = browse(client, "/tidy")
        expect(page.locator(".side")).to_have_count(4)
        expect(page.locator(".line").first).to_contain_text("<img src=x")
        page.get_by_role("button", name="Dismiss").first.click()
        expect(page.locator(".side")).to_have_count(2)
        assert serious_findings(page) == [] and [each["sessions"] for each in hermarium.json("compact")] == [pair]
        page.get_by_role("button", name="Apply merge").click()
        expect(page.locator(".notice.good")).to_contain_text("hermes -r ")
        assert not {*pair} & {*listed(hermes)} and serious_findings(page) == []
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_text("Change undone")).to_be_visible()
    assert tables(hermes.home) == before


def test_looking_asks_no_model_and_a_stale_proposal_is_refused(hermes, hermarium, advisor):
    pair = resends(hermes)
    hermarium.run("sync")
    with hermarium.app() as client:
        assert "has yet to judge 1 group" in client.get("/tidy").text and advisor.asked == []
        page = client.post("/tidy/judge")
        assert "They are about one lease." in page.text
        hermes.turn(pair[0], REQUEST, "Again.")
        assert "changed since it was judged" in client.post(actions(page, "apply")[0]).text
        assert client.post(actions(page, "apply")[0].replace("/apply", "0/apply")).status_code == 404
    assert listed(hermes) == pair


def test_a_limited_token_can_neither_see_nor_change_anything(hermes, hermarium, monkeypatch):
    pair = resends(hermes)
    hermarium.run("sync")
    with hermarium.app() as client:
        page = client.get("/tidy")
        monkeypatch.setattr("hermarium.web.guard.authenticate", lambda *_: Scope(frozenset(range(99))))
        posts = [*actions(page, "apply"), *actions(page, "dismiss"), "/tidy/judge", "/tidy/changes/x/undo"]
        assert [each.status_code for each in (client.get("/tidy"), *map(client.post, posts))] == [403] * 5
    assert listed(hermes) == pair
