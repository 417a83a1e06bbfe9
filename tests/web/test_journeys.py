"""The app as its owner uses it, in real Chromium."""

import re
import time
from datetime import date

import pytest
from playwright.sync_api import expect

from tests.support import JUNE_22
from tests.support.browser import DESKTOP, PHONE, overflows, serious_findings
from tests.support.commands import eventually
from tests.support.pages import JUNE_22_PAGE

expect.set_options(timeout=30_000)
on_each_screen = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


@on_each_screen
def test_each_of_the_owners_three_questions_takes_three_clicks(profile, hermarium, browse, screen):
    profile()
    piccolo = profile("piccolo")
    session = piccolo.session("telegram", chat=("1", "Ana"), input_tokens=900, actual_cost_usd=40)
    piccolo.turn(session, piccolo.document("lease.pdf", b"%PDF-1.4") + "Is the deposit fair?", "It is too high.")
    piccolo.now = time.time() - 60
    piccolo.turn(piccolo.session(input_tokens=900, actual_cost_usd=12.5), "hello", "hi")
    hermarium.run("sync")

    def click_through(*names):
        page.goto("/")
        for name in names:
            page.get_by_role("link", name=re.compile(name)).first.click()

    with hermarium.serving() as client:
        page = browse(client, **screen)
        click_through("^Piccolo", "^June 2026", "^June 22")
        expect(page.locator(".inbound")).to_contain_text("Is the deposit fair?")
        expect(page.locator(".outbound")).to_contain_text("It is too high.")

        click_through("^Piccolo", "^Files$", "^lease.pdf")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("lease.pdf", b"%PDF-1.4")

        click_through("^Usage$", "^This month$")
        expect(page.locator(".stat").first).to_contain_text("$12.50")


@pytest.mark.parametrize(
    "look", [DESKTOP | {"color_scheme": "light"}, PHONE | {"color_scheme": "dark"}], ids=["desktop", "dark phone"]
)
def test_every_page_of_the_demo_is_accessible_and_fits(hermarium, browse, look):
    with hermarium.serving("demo") as client:
        queries = ('"cents drifted"', '"hold until tonight"', '"move the shop"')
        hits = [client.get("/api/search", params={"q": query}).json()[0]["url"] for query in queries]
        bot = "/apps/bots/b-piccolo"
        month = f"{bot}/history/conversations/{date.today():%Y-%m}"
        file = client.get("/api/bots/b-piccolo/export").json()["files"][-1]["id"]
        tabs = [bot, f"{bot}/history", month, f"{bot}/history/summary", f"{bot}/history/files?file={file}"]
        page = browse(client, **look)
        for address in ["/apps/bots", "/apps/day", *tabs, *hits, "/search?q=lease&role=bot", "/usage", "/phone"]:
            assert page.goto(address).ok
            assert (serious_findings(page), overflows(page)) == ([], False), address


def test_the_palette_opens_a_hit_deep_in_a_long_day_and_the_rest_loads(hermes, hermarium, browse):
    session = hermes.session()
    with hermes.database:
        for number in range(3000):
            hermes.row(session, "user", f"line {number}{' quetzal' * (number == 2800)}", after=1)
    hermarium.run("sync")
    with hermarium.serving() as client:
        page = browse(client)
        page.keyboard.press("Control+k")
        page.keyboard.type("quetz")
        expect(page.locator("#palette mark")).to_have_text("quetzal")
        assert serious_findings(page) == []
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator(".focused")).to_contain_text("line 2800")
        expect(page.locator(".focused")).to_be_in_viewport()
        page.get_by_text("line 2790", exact=True).scroll_into_view_if_needed()
        expect(page.get_by_text("line 2730", exact=True)).to_be_attached()
        expect(page.get_by_text("line 2790", exact=True)).to_be_in_viewport()
        eventually(lambda: page.mouse.wheel(0, 9000) or page.get_by_text("line 2999").count())
        assert page.locator(".text").all_inner_texts() == [
            f"line {number}{' quetzal' * (number == 2800)}" for number in range(2730, 3000)
        ]


def test_new_messages_and_undone_turns_appear_without_a_reload(hermes, hermarium, browse):
    session = hermes.session()
    for number in range(12):
        hermes.turn(session, f"question {number}", f"answer {number}")
    with hermarium.serving() as client:
        eventually(lambda: client.get("/api/sessions").json())
        listed, day = browse(client), browse(client, JUNE_22_PAGE)
        day.evaluate("window.sameDocument = true")
        hermes.turn(session, "anything new?", "yes, this")
        expect(day.locator(".text").last).to_have_text("yes, this")
        expect(day.locator(".text")).to_have_count(26)
        expect(listed.get_by_text("26 messages")).to_be_visible()
        hermes.undo(session)
        expect(day.locator(".turn.undone")).to_have_count(2)
        assert day.evaluate("window.sameDocument")


def test_an_import_shows_its_progress_and_a_failure_its_cause(hermes, hermarium, browse):
    with hermarium.serving() as client:
        page = browse(client)
        state = {"change": 1, "progress": [2500, 10_000], "failure": "<b>disk</b> is full"}
        page.route("**/api/changes", lambda route: route.fulfill(json=state))
        expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.25)
        expect(page.get_by_role("alert")).to_contain_text("<b>disk</b> is full")


def test_the_keyboard_theme_and_folding_work(hermes, hermarium, browse):
    session = hermes.session()
    hermes.turn(session, "مرحبا بك", "a long line\n\n" * 40 + "the end", [("terminal", {"command": "ls"}, "a.txt")])
    hermes.now = JUNE_22 + 5 * 86_400
    hermes.turn(session, "days later", "yes")
    hermarium.run("sync")
    with hermarium.serving() as client:
        page = browse(client, JUNE_22_PAGE, locale="pt-PT")
        expect(page.locator("p", has_text="مرحبا بك")).to_have_css("direction", "rtl")
        expect(page.get_by_text("a.txt")).to_be_hidden()
        page.get_by_text("terminal").click()
        expect(page.get_by_text("a.txt")).to_be_visible()
        page.get_by_role("button", name="Mostrar mais").click()
        expect(page.locator(".folded")).to_have_count(0)
        page.get_by_role("button", name="Mostrar menos").click()
        expect(page.locator(".folded")).to_have_count(1)

        page.keyboard.press("?")
        expect(page.get_by_role("dialog")).to_contain_text("Ir para o fim")
        page.keyboard.press("Escape")
        page.keyboard.press("t")
        page.keyboard.press("]")
        page.wait_for_url("**/2026-06-27")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        page.keyboard.press("j")
        expect(page.locator(":focus")).to_contain_text("days later")
        page.keyboard.type("gu")
        expect(page).to_have_url(re.compile("/usage$"))
