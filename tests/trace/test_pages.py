import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, overflows, serious_findings
from tests.support.captured import Talk
from tests.support.commands import bearer
from tests.support.loopback import Answer, LoopbackServer

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def talk(hermes, host, hermarium):
    hermes.turn(hermes.session(title="An older chat"), "Hello", "Hi")
    talk = Talk(hermes, host, system="# Persona\nYou are a clerk.\n\n# Rules\nMind the shop.", title="The lease")
    talk.say("Read the lease", "Read the lease\n\n<memory-context>\n## User Peer Card\nAda\n</memory-context>")
    talk.call(error="Overloaded", api_request_id="first")
    talk.use("read_file", {"path": MARKUP}, "clause " * 2000 + "THE END", api_request_id="first")
    talk.answer("It runs for a year.", usage={"input": 3500, "cache_read": 900, "output": 7})
    talk.say("And the deposit?")
    talk.use("read_file", {"path": "annex"}, "Two months")
    talk.messages[1:3] = [{"role": "assistant", "content": "[CONTEXT COMPACTION — REFERENCE ONLY] A lease was read."}]
    talk.answer("Two months of rent.")
    hermarium.run("sync")
    return talk


def test_a_reader_steps_through_turns_and_calls(talk, hermarium, browse):
    with hermarium.serving() as client:
        page = browse(client, "/trace", permissions=["clipboard-read", "clipboard-write"])
        expect(page.locator("#place")).to_have_text("Call 1 of 4")
        expect(page.locator("#new")).to_contain_text("User Peer Card")
        expect(page.locator("#output")).to_contain_text("Overloaded")
        expect(page.locator("#tools")).to_contain_text(MARKUP)
        expect(page.locator("#tools")).to_contain_text("heavy, replayed by 2 later calls")
        expect(page.locator("#tools")).not_to_contain_text("THE END")
        page.locator("#tools").get_by_text("Show all").click()
        expect(page.locator("#tools")).to_contain_text("THE END")
        page.locator("#system > summary").click()
        expect(page.locator("#system .item > summary > bdi")).to_have_text(["Persona", "Rules"])
        assert serious_findings(page) == []

        page.keyboard.press("]")
        page.wait_for_url("**call=2")
        expect(page.locator("#output")).to_contain_text("3,500")
        expect(page.locator("#replayed .item")).to_have_count(0)
        page.locator("#replayed > summary").click()
        expect(page.locator("#replayed")).to_contain_text("Read the lease")
        page.locator("#payload > summary").click()
        assert json.loads(page.locator("#payload pre").inner_text()) == talk.requests[2]
        page.get_by_text("Copy payload").click()
        expect(page.get_by_text("Copied")).to_be_visible()
        assert json.loads(page.evaluate("navigator.clipboard.readText()")) == talk.requests[2]
        with page.expect_download() as download:
            page.get_by_text("Download").click()
        assert json.loads(download.value.path().read_bytes()) == talk.requests[2]

        page.keyboard.press("ArrowRight")
        page.wait_for_url("**turn=2")
        page.get_by_role("link", name="4 · compacted").click()
        page.wait_for_url("**call=4")
        expect(page.locator("#input h2")).to_contain_text("Context compacted")
        expect(page.locator("#replayed").get_by_text("A lease was read").first).to_be_visible()
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#turn")).to_have_value("1")

        page.get_by_text("Why it cost that much").click()
        expect(page.locator("#unused")).to_contain_text("paint")
        expect(page.locator("#breaks")).to_contain_text("A compaction rewrote the context")
        assert serious_findings(page) == []
        page.locator("svg.context a").nth(1).click()
        page.wait_for_url("**call=2")


def test_pins_last_and_the_filter_narrows(talk, hermarium, browse):
    with hermarium.serving() as client:
        page = browse(client, "/trace")
        titles = page.locator("#sessions bdi")
        expect(titles).to_have_text(["The lease", "An older chat"])
        page.get_by_label("Pin").nth(1).click()
        page.reload()
        expect(titles).to_have_text(["An older chat", "The lease"])
        page.get_by_label("Filter sessions").fill("LEASE")
        expect(titles).to_have_text(["The lease"])

        for view in ("call=2", "view=cost"):
            assert not overflows(browse(client, f"/apps/bots/b-default/trace/{talk.session}?{view}", **PHONE))


def test_every_reply_links_to_its_call(talk, hermarium):
    replies = [each["id"] for each in hermarium.json("show", talk.session)["messages"] if each["role"] == "bot"]
    assert len(replies) == 4
    with hermarium.app() as client:
        for number, reply in enumerate(replies, 1):
            assert f"Call {number} of" in client.get(f"/apps/bots/b-default/trace/{talk.session}?message={reply}").text


def test_a_limited_token_traces_only_its_bots(talk, profile, hermarium):
    profile("piccolo")
    hermarium.run("sync")
    with hermarium.app(hermarium.json("token", "create", "reader", "--bot", "piccolo")["token"]) as client:
        assert client.get("/sessions").json() == []
        assert "The lease" not in client.get("/trace?q=").text
        for path in ("/trace/{}", "/api/trace/{}/calls/1/request", "/apps/bots/b-default/trace/{}"):
            assert client.get(path.format(talk.session)).status_code == 404


class Television(LoopbackServer):
    down = False

    def answer(self, method, path, headers, body):
        served = {"/canonical.css": Answer(b"body{color:teal}", 200, "text/css"), "/themes/a.woff2": Answer(b"font")}
        return None if self.down else served.get(path, Answer(b"", 404))


def test_television_is_used_only_when_set_and_only_for_the_owner(talk, hermarium, home, monkeypatch):
    paths, page = ("/token", "/canonical.css", "/themes/a.woff2"), f"/apps/bots/b-default/trace/{talk.session}"
    reader = bearer(hermarium.json("token", "create", "reader", "--bot", "default")["token"])
    (home / "token").write_text("tv-secret\n", encoding="utf-8")
    with hermarium.app() as client, Television() as television:
        # So that not even a fault sends a request to the default address.
        monkeypatch.setattr("hermarium.trace.television._DEFAULT_BASE", television.url)
        assert [client.get(path).status_code for path in paths] == [404] * 3
        assert "canonical.css" not in client.get(page).text

        monkeypatch.setenv("TV_BASE", television.url)
        monkeypatch.setenv("TV_TOKEN", str(home / "token"))
        assert client.get("/token").json()["token"] == "tv-secret"
        assert [client.get(path).text for path in paths[1:]] == ["body{color:teal}", "font"]
        assert client.get("/themes/%2e%2e/canonical.css").status_code == 404
        assert "canonical.css" in client.get(page).text
        assert [client.get(path, headers=reader).status_code for path in paths] == [403] * 3
        assert client.get("/token", headers=bearer("wrong")).status_code == 401

        television.down = True
        assert client.get("/canonical.css").text == ""


def test_an_open_trace_grows_and_its_filter_outlasts_a_pick(hermes, hermarium, browse):
    made = hermes.session(title="ORÇAMENTO")
    hermes.turn(made, "One", "Yes")
    hermes.turn(hermes.session(title="Another"), "Hello", "Hi")
    hermarium.run("sync")
    with hermarium.serving() as client:
        page = browse(client, "/trace", **PHONE)
        page.get_by_role("link", name="Sessions").click()
        page.get_by_label("Filter sessions").fill("orcamento")
        expect(page.locator("#sessions a")).to_have_text([re.compile("ORÇAMENTO.*Jun 22.* · Default · cli")])
        page.locator("#sessions a").click()
        expect(page.locator("#place")).to_have_text("Call 1 of 1")
        expect(page.locator("#sessions a")).to_have_count(1)
        hermes.turn(made, "Two", "No")
        expect(page.locator("#place")).to_have_text("Call 1 of 2")
        for turn in ("2", "1"):
            page.get_by_label("Turn", exact=True).fill(turn)
            page.keyboard.press("Enter")
            expect(page.locator("#place")).to_have_text(f"Call {turn} of 2")


def test_capture_is_turned_off_from_the_bots_page(talk, hermarium):
    with hermarium.app() as client:
        assert "/capture/off" in client.get("/apps/bots/b-default").text
        assert "Install capture" in client.post("/apps/bots/b-default/capture/off").text
    assert hermarium.json("capture", "status")[0]["installed"] is False
