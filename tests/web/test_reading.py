"""Reading without losing one's place, and the keyboard, in real Chromium."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.cron import run_job
from tests.support.pages import JUNE_22_PAGE, text_of

TYPED = "2*3*4 in __init__.py at C:\\Users\\rui\\_work\\.env\n#\n3. sim\n1. não"
TOP_OF = "element => Math.round(element.getBoundingClientRect().top)"


@pytest.fixture
def visit(hermarium, browse):
    with ExitStack() as stack:

        def open_page(path=JUNE_22_PAGE, **options):
            hermarium.run("sync")
            client = stack.enter_context(hermarium.serving())
            page = browse(client, path, **options)
            page.server = client.process
            return page

        yield open_page


def chat(hermes, turns, **fields):
    made = hermes.session("telegram", chat=("1", "Ana"), **fields)
    with hermes.database:
        for number in range(turns):
            hermes.turn(made, f"question {number}.", f"answer {number}.")
    return made


def test_a_persons_words_are_shown_and_copied_as_typed(hermes, visit):
    made = hermes.session()
    hermes.turn(made, TYPED, "See ![chart](https://example.com/c.png) **now**")
    hermes.turn(made, "https://example.com/a_b_c\n```python\nx = '<b>'\n```", "Fine")
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    assert page.locator(".inbound .text").first.inner_text() == TYPED
    expect(page.locator(".inbound pre")).to_have_text("x = '<b>'")
    expect(page.locator(".text a")).to_have_text(["chart", "https://example.com/a_b_c"])
    for side, written in ((".inbound", TYPED), (".outbound", "See ![chart](https://example.com/c.png) **now**")):
        page.locator(side).get_by_label("Copy").first.click()
        assert page.evaluate("navigator.clipboard.readText()") == written


def test_back_and_reload_return_to_the_place_and_reading_upwards_loads_by_itself(hermes, visit):
    chat(hermes, 150)
    page = visit()
    page.keyboard.press("G")
    page.wait_for_url("**last=1*")
    reply = page.locator(".outbound", has_text="answer 70.")
    while not reply.count():
        page.mouse.wheel(0, -4000)
        page.wait_for_timeout(100)
    reply.evaluate("element => element.scrollIntoView({ block: 'center' })")
    top = reply.evaluate(TOP_OF)
    reply.get_by_role("link", name="Trace").click()
    page.wait_for_url("**/trace/**")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(reply).to_be_in_viewport()
        assert abs(reply.evaluate(TOP_OF) - top) <= 2


def test_live_updates_move_nothing_and_say_what_happened(hermes, visit):
    made = chat(hermes, 14)
    call = '[{"id": "c1", "function": {"name": "terminal", "arguments": "{}"}}]'
    hermes.row(made, "assistant", "", tool_calls=call)
    page = visit()
    page.locator(".fold summary").click()
    hermes.row(made, "tool", "the result", tool_call_id="c1")
    expect(page.get_by_text("the result", exact=True)).to_be_visible()
    page.evaluate("scrollTo(0, 0)")
    reading = page.locator(".inbound").nth(1)
    top = reading.evaluate(TOP_OF)
    hermes.turn(hermes.session("telegram", chat=("2", "Rui")), hermes.document("a.txt", b"a") + "here", "Thanks")
    expect(page.locator("#day-files a")).to_have_count(1)
    assert abs(reading.evaluate(TOP_OF) - top) <= 1
    hermes.now += 86_400
    hermes.turn(made, "after midnight", "Yes")
    expect(page.get_by_role("link", name="Next day")).to_be_attached()
    page.keyboard.press("G")
    expect(page.get_by_role("link", name="Goes on: Tue, Jun 23")).to_be_in_viewport()
    page.server.terminate()
    expect(page.locator("#offline")).to_be_in_viewport()


def test_a_link_keeps_the_focus_when_its_list_gets_a_new_order(hermes, visit):
    run_job(hermes, "digest")
    page = visit("/apps/bots/b-default/jobs")
    page.keyboard.press("j")
    run_job(hermes, "backup")
    expect(page.locator("#jobs h2")).to_have_text(["backup", "digest"])
    expect(page.locator(":focus")).to_have_text("digest")


def test_a_message_keeps_the_focus_when_it_changes(hermes, visit):
    call = '[{"id": "c1", "function": {"name": "terminal", "arguments": "{}"}}]'
    hermes.row(made := hermes.session("telegram"), "assistant", "Looking.", tool_calls=call)
    page = visit()
    page.keyboard.press("j")
    hermes.row(made, "tool", "the result", tool_call_id="c1")
    expect(page.locator("[data-item]:focus")).to_contain_text("the result")


def test_on_a_phone_an_attachment_closes_into_the_chat_and_the_export_menu_fits(hermes, visit):
    made = chat(hermes, 20, title="A title that is long enough to take the whole of a line")
    hermes.turn(made, hermes.document("contas.csv", "mês;descrição\r\n".encode("cp1252")) + "here", "Thanks")
    hermes.turn(hermes.session("telegram", chat=("2", "Rui")), "private", "Yes")
    page = visit(f"{JUNE_22_PAGE}?channel=telegram&chat=1", **PHONE)
    page.locator(".bubble .attachment").click()
    expect(page.locator("#preview pre")).to_have_text("mês;descrição")
    assert (
        "windows-1252"
        in page.request.get(page.get_by_role("link", name="Open", exact=True).get_attribute("href")).headers[
            "content-type"
        ]
    )
    page.get_by_role("link", name="Close").click()
    expect(page.locator(".bubble .attachment")).to_be_in_viewport()
    page.locator(".menu summary").click()
    expect(page.locator(".holds")).to_have_text("Of this day, only: Ana")
    exported = page.request.get(page.get_by_role("link", name="JSON bundle").get_attribute("href")).text()
    assert "question 3" in exported and "private" not in exported
    page.goto(f"/apps/bots/b-default/sessions/{made}")
    page.locator(".menu summary").click()
    expect(page.locator(".menu ul")).to_be_in_viewport(ratio=1)


def test_a_date_waits_for_enter_and_a_row_opens_its_conversation(hermes, visit):
    hermes.now += 86_400
    chat(hermes, 40)
    hermes.turn(hermes.session(title="The second"), "later words", "Yes")
    page = visit("/apps/day?day=2026-06-22")
    page.get_by_label("Day", exact=True).focus()
    for key in ("ArrowRight", "2", "3"):
        page.keyboard.press(key)
    assert page.url.endswith("06-22")
    page.keyboard.press("Enter")
    page.wait_for_url("**day=2026-06-23")
    expect(page.get_by_label("Day", exact=True)).to_be_focused()
    page.get_by_role("link", name="The second").click()
    expect(page.locator(".focused")).to_contain_text("later words")
    expect(page.locator(".focused")).to_be_in_viewport()


def test_keys_work_on_every_page_and_the_help_lists_only_those(hermes, visit):
    for _ in range(3):
        chat(hermes, 1, input_tokens=10)
        hermes.now += 86_400
    page = visit()
    page.keyboard.press("?")
    keys = page.locator("#help dt:visible").all_inner_texts()
    assert {"]", "G", "/"} <= {*keys} and not {"[", "→"} & {*keys}
    page.keyboard.press("Escape")
    page.locator("body").dispatch_event("keydown", {"key": "]", "altKey": True, "ctrlKey": True})
    page.wait_for_url("**06-23")
    page.goto(JUNE_22_PAGE.rpartition("/")[0])
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**06-23")
    page.go_back()
    expect(page.locator(":focus")).to_have_attribute("href", re.compile("06-23$"))
    page.keyboard.press("j")
    expect(page.locator(":focus")).to_have_attribute("href", re.compile("06-22$"))
    for path in ("/usage?since=2026-06-01&until=2026-06-30", "/trace", "/tidy/titles", "/search?q=answer"):
        page.goto(path)
        for key in ("Escape", "j"):
            page.keyboard.press(key)
        expect(page.locator("main :focus:not(input)"), path).to_have_count(1)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/apps/bots/nobody", "Esse bot não existe"),
        ("/apps/bots/b-default/sessions/none", "Essa sessão não existe"),
        ("/nowhere", "Não há nada neste endereço"),
        ("/apps/bots/b-default/history/conversations/2026-13", "Um mês escreve-se 2026-06"),
    ],
)
def test_a_wrong_address_is_explained_in_the_readers_language(hermes, hermarium, path, words):
    hermarium.run("sync")
    with hermarium.app() as client:
        assert words in client.get(path, headers={"Accept": "text/html", "Accept-Language": "pt"}).text


def test_a_missing_file_says_what_to_do_in_the_readers_language(hermes, hermarium, home):
    (home / ".secret.txt").write_text("x", encoding="utf-8")
    made = hermes.session("telegram", chat=("1", "Ana"))
    hermes.turn(made, "send it", f"MEDIA:{home}/.secret.txt")
    [file] = hermarium.json("show", made)["messages"][-1]["files"]
    with hermarium.app() as client:
        page = client.get(f"/apps/bots/b-default/history/files?file={file['id']}", headers={"Accept-Language": "pt"})
    assert "acrescente-a a files.allow_dirs" in text_of(page) and "not taken" not in page.text


def test_a_select_waits_for_enter_under_keys_but_not_under_the_pointer(profile, visit):
    for name in (None, "piccolo", "rui"):
        chat(profile(name), 1, input_tokens=10)
    page = visit("/usage")
    page.get_by_label("Bot", exact=True).focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**bot=b-piccolo*")
    page.get_by_label("Bot", exact=True).select_option("b-rui")
    page.wait_for_url("**bot=b-rui*")


def test_what_hermes_added_is_folded_and_an_item_without_words_is_labelled(hermes, hermarium):
    made = hermes.session("telegram", chat=("1", "Ana"))
    hermes.turn(made, hermes.document("lease.pdf", b"%PDF") + "Is it fair?", "Yes")
    hermes.turn(made, '[The user sent a sticker 😀 from "Cats"~ It shows: "A cat" (=^.w.^=)]', "Nice")
    hermarium.run("sync")
    with hermarium.app() as client:
        page, shared = client.get(JUNE_22_PAGE), client.get("/api/bots/b-default/export?format=html")
    assert (
        "Added by Hermes" in text_of(page) and "Ana Sticker" in text_of(page) and "cache/documents" not in shared.text
    )
