"""What a page must not run, and what a limited reader must not see."""

import time
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from hermarium.ops.tokens import create_token
from hermarium.vault.owner.tokens import remove_token
from tests.support import JUNE_22
from tests.support.pages import JUNE_22_PAGE, crawl, links_in

HOSTILE = """"><img src=x onerror=alert(1)><pwn>"""


def write_hostile_history(hermes):
    session = hermes.session("telegram", chat=("-1", HOSTILE), title=HOSTILE, model=HOSTILE, input_tokens=5)
    links = "[a](javascript:alert(1)) ![b](http://localhost/pixel.png) <javascript:alert(1)>"
    said = hermes.document("<pwn onclick=alert(1)>.txt", HOSTILE.encode()) + f"[{HOSTILE}] {HOSTILE} {links}"
    hermes.turn(session, said, f"```{HOSTILE}\n{HOSTILE}\n```", [(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE)])
    hermes.row(session, "assistant", f'https://example.com/{HOSTILE} [c](http://a "{HOSTILE}")', reasoning=HOSTILE)
    hermes.turn(hermes.session(HOSTILE, chat=(HOSTILE, "other")), "hello", "hi")


def test_markup_stays_text_on_every_page_and_in_the_shared_export(hermes, hermarium, app):
    hermarium.configure(bots={"default": {"avatar": "<pwn>"}})
    write_hostile_history(hermes)
    pages = crawl(app(), "/apps/bots", "/search?q=pwn", "/search/suggestions?q=pwn", "/usage?since=2026-06-01")
    pages = {address: page for address, page in pages.items() if "text/html" in page.headers["content-type"]}
    assert sum("&lt;pwn" in page.text for page in pages.values()) > 20
    assert any("format=html" in address for address in pages)
    for address, page in pages.items():
        assert page.status_code == 200, address
        for live in ("<pwn", "<img src=x", '"javascript:', 'src="http'):
            assert live not in page.text, address


def test_stored_html_and_svg_never_run_in_a_browser(hermes, hermarium, browse):
    script = "<script>document.title = 'ran'; localStorage.ran = 1</script>"
    hermes.cache("documents", "page.html", script.encode())
    hermes.cache("images", "logo.svg", f'<svg xmlns="http://www.w3.org/2000/svg">{script}</svg>'.encode())
    files = hermarium.json("export", "default")["files"]
    with hermarium.serving() as client:
        page = browse(client)
        for file in files:
            page.goto(f"/apps/bots/b-default/history/files?file={file['id']}")
            expect(page.locator("#preview pre")).to_contain_text(script)
            page.goto(file["url"])
            assert page.title() != "ran"
        page.goto("/apps/bots")
        assert (len(files), page.evaluate("localStorage.length")) == (2, 0)
        page.errors.clear()  # Chromium's own view of plain text trips over the sandbox.


@pytest.fixture
def two_bots(profile, hermarium):
    mine, other = profile(), profile("zanzibar", model="zanzibar-model")
    for each, word in ((mine, "mine"), (other, "zanzibar")):
        for each.now in (JUNE_22, time.time() - 600):
            session = each.session(word, title=f"{word} {each.now}", input_tokens=10, estimated_cost_usd=1)
            each.turn(session, each.document(f"{word}.txt", word.encode()) + "hello", word, [(word, {}, "Error")])
    hermarium.run("sync")
    return other


@pytest.fixture
def reader(two_bots, vault):
    return create_token(vault, "reader", ["default"], pushes=False)


def test_a_limited_reader_sees_nothing_of_other_bots(each_engine, reader, app):
    starts = ("/apps/bots", "/search?q=hello", "/search/suggestions", "/api/usage", "/apps/bots/b-none", "/phone")
    client = app()
    assert "zanzibar" in client.get("/usage").text  # What the owner saw is remembered, and must not be served again.
    [file, _] = client.get("/api/bots/b-zanzibar/export").json()["files"]
    client.headers["Authorization"] = f"Bearer {reader}"
    pages = crawl(client, *starts)
    assert len(pages) > 20
    assert [address for address, page in pages.items() if b"zanzibar" in page.content.lower()] == []
    assert "/tidy" not in links_in(pages["/apps/bots"])
    for address in ("/apps/bots/b-zanzibar", f"/api/bots/files/{file['id']}", "/api/bots/b-zanzibar/export"):
        assert client.get(address).status_code == 404


def test_a_limited_reader_learns_nothing_from_changes_elsewhere(two_bots, reader, hermarium, app):
    client = app(reader)
    client.app.state.follower = SimpleNamespace(progress=(1, 9000), failure="zanzibar is full")
    before = client.get("/api/changes").json()
    two_bots.turn(two_bots.session(), "more", "yes")
    hermarium.run("sync")
    assert client.get("/api/changes").json() == before == {**before, "progress": None, "failure": None}


def test_an_open_page_ends_when_its_token_is_revoked(reader, hermarium, vault, browse):
    with hermarium.serving() as client:
        page = browse(client, JUNE_22_PAGE, token=reader)
        expect(page.get_by_text("hello", exact=True)).to_be_visible()
        remove_token(vault, "reader")
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible(timeout=30_000)
        assert all("401" in error for error in page.errors)
        page.errors.clear()


@pytest.mark.parametrize("address", ["/apps/bots", JUNE_22_PAGE, "/usage", "/phone", "/api/bots/b-default/export"])
def test_pages_are_refused_without_a_token_or_under_a_foreign_host(hermes, app, address):
    assert app("").get(address).status_code == 401
    assert app().get(address, headers={"Host": "evil.example"}).status_code == 403
