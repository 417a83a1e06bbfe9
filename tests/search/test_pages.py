"""The search page and the palette, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, overflows, serious_findings
from tests.support.homes import chatter


@pytest.fixture
def client(hermes, profile, hermarium):
    session = hermes.session("telegram", chat=("1", "Ada"), title="Warehouse")
    chatter(hermes, session, 3, "warehouse")
    session = hermes.compress(session, "Earlier.", rotate=True)
    reply = "\n\n".join(["Filler."] * 400 + ["The **quetzal** nests here."] + ["More."] * 50)
    output = json.dumps({"output": "\n".join(["line"] * 3000 + ["orçamento tapirs"] + ["line"] * 500)})
    hermes.turn(
        session, hermes.document("a.txt", b"x\n" * 900 + b"okapi") + "The warehouse?", reply, [("ls", {}, output)]
    )
    (piccolo := profile("piccolo")).turn(piccolo.session(), "Another warehouse", "Yes.")
    hermarium.configure(bots={"piccolo": {"name": "Piccolo the assistant with a very long name indeed"}})
    hermarium.run("sync")
    with hermarium.serving() as client:
        yield client


def test_hits_are_grouped_by_conversation_and_open_marked_and_in_view(client, browse):
    page = browse(client, "/search?q=warehouses", **PHONE)
    expect(page.get_by_role("status").last).to_have_text(re.compile(r"9 hits\s+in 2 conversations"))
    assert not overflows(page) and not serious_findings(page)
    page.get_by_text("All hits in this conversation").click()
    expect(page.locator("main .hit")).to_have_count(8)
    for query, word in (('"quetzal nests"', "quetzal"), ("orcamento tapir", "orçamento"), ("okapi", "okapi")):
        page.goto(f"/search?q={query}")
        page.locator("main .hit").click()
        page.wait_for_load_state()
        expect(page.locator("main mark").first).to_have_text(word)
        expect(page.locator("main mark").first).to_be_in_viewport()


def test_the_palette_keeps_typing_shows_what_it_listed_and_admits_a_failure(client, browse):
    page = browse(client, "/apps/bots", **PHONE)

    def begin(text):
        page.keyboard.press("Control+k")
        page.keyboard.type(text)

    begin("ware")
    expect(page.locator("#palette .hit")).to_have_count(8)
    assert all(date.bounding_box()["x"] < 330 for date in page.locator("#palette time").all())
    page.keyboard.press("ArrowDown")
    page.keyboard.type("ho")
    expect(page.locator("#palette input")).to_have_value("wareho")
    page.keyboard.press("Enter")
    expect(page.locator("main .group")).to_have_count(2)
    page.wait_for_load_state()
    begin("Picc")
    page.keyboard.press("Enter")
    page.wait_for_url("**/apps/bots/b-piccolo*")
    begin("warehouse")
    expect(page.locator("#palette .hit")).to_have_count(8)
    page.route("**/suggestions*", lambda route: route.abort("connectionrefused"))
    page.keyboard.type("s")
    expect(page.locator("#palette")).to_contain_text("The search failed", use_inner_text=True)
    expect(page.locator("#palette .hit")).to_have_count(0)
