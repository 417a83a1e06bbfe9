import re
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from hermarium.web.routes.tidy import router
from tests.support.browser import PHONE, overflows, serious_findings
from tests.support.model_server import Fail, Hold
from tests.tidy.homes import DAY, REQUEST, group, listed, resends, session, tables, text_of


@pytest.fixture
def tidy(hermarium, browse):
    """`tidy(path)` opens a page of a server that has synced."""
    with ExitStack() as stack:

        def open_page(path="/tidy", **options):
            hermarium.run("sync")
            return browse(stack.enter_context(hermarium.serving()), path, **options)

        yield open_page


def press(scope, name):
    scope.get_by_role("button", name=name).first.click()


def undo(page):
    page.locator("summary", has_text="Undo").first.click()
    press(page, "Yes, undo it")
    expect(page.get_by_text("The change is undone")).to_be_visible()


def test_the_owner_dismisses_brings_back_leaves_one_out_applies_and_undoes(hermes, hermarium, tidy):
    three = [*resends(hermes), session(hermes, REQUEST, "It is **done**.")]
    resends(hermes, "why does <img src=x onerror=alert(1)> not load here")
    before, page = tables(hermes.home), tidy()
    expect(page.locator(".said").first).to_contain_text("<img src=x")
    expect(page.locator(".said strong")).to_have_text("done")
    press(page, "Dismiss")
    expect(page.locator(".side")).to_have_count(3)
    assert serious_findings(page) == [] and [each["sessions"] for each in hermarium.json("compact")] == [three]
    page.get_by_label("Include").first.uncheck()
    press(page, "Apply merge")
    expect(page.locator(".notice.good")).to_contain_text("hermes -r ")
    assert {*three} & {*listed(hermes)} == {three[0]}
    undo(page)
    assert tables(hermes.home) == before and serious_findings(page) == []
    page.get_by_role("link", name="Merges").click()
    page.locator("#dismissed summary").click()
    press(page, "Bring back")
    expect(page.locator(".side")).to_have_count(5)
    page.set_viewport_size(PHONE["viewport"])
    assert not overflows(page)


def test_a_dismissal_does_not_hide_a_larger_group(hermes, hermarium):
    pair = resends(hermes)
    hermarium.run("sync")
    with hermarium.app() as client:
        client.post("/tidy/dismiss", data={"member": pair})
    assert hermarium.json("compact") == []
    third = session(hermes, REQUEST, None)
    assert hermarium.json("compact")[0]["sessions"] == [*pair, third]


def test_a_hanging_model_can_be_cancelled_and_holds_up_no_plain_resend(hermes, advisor, tidy):
    resends(hermes)
    advisor.judge = Hold()
    resends(hermes, "why does the oven show error F28 all day", source="telegram", chat=("7", "Ana"))
    hermes.database.execute("DELETE FROM gateway_routing")
    page = tidy()
    assert advisor.asked == []
    press(page, "Ask the model")
    expect(page.locator("#work")).to_contain_text("The model is judging: The warehouse lease")
    press(page.locator(".proposal").last, "Apply merge")
    expect(page.locator(".notice.good")).to_contain_text("Merged")
    assert len(listed(hermes)) == 3
    press(page, "Cancel")
    expect(page.locator("#work")).to_have_count(0)
    expect(page.get_by_role("button", name="Ask the model")).to_be_visible()
    assert len(advisor.asked) == 1


def test_a_failed_group_is_named_and_skipped_and_a_digest_is_applied_as_edited(hermes, advisor, tidy):
    for number, subject in enumerate(("the oven shows error F28", "a bicycle chain keeps slipping off")):
        resends(hermes, f"help me, {subject}", source="telegram", chat=(str(number + 1), "Ana"))
    resends(hermes, source="telegram", chat=("9", "Rui"))
    hermes.database.execute("DELETE FROM gateway_routing")
    good, advisor.digest = advisor.digest, "Blah"
    answers = {"oven": "Blah", "bicycle": Fail(403, "flagged"), "lease": {"groups": [group(1, 2)]}}
    advisor.judge = lambda material: next(answer for word, answer in answers.items() if word in material)
    page = tidy()
    press(page, "Ask the model")
    failures = page.locator(".notice.bad:visible")
    expect(failures).to_have_text(
        [re.compile("bicycle.*refused.*flagged.*Nothing was", re.DOTALL), re.compile("oven.*didn't give", re.DOTALL)]
    )
    press(failures.first, "Skip")
    expect(failures).to_have_count(1)
    press(page, "Preview the digest")
    expect(failures).to_contain_text("Nothing was changed")
    advisor.digest = good
    press(page, "Ask the model")
    expect(page.get_by_label("Digest")).to_have_value(re.compile("A renewal letter was drafted"))
    expect(page.locator("#work")).to_have_count(0)  # The page reloads when the work ends.
    assert len(listed(hermes)) == 6 and serious_findings(page) == []
    page.get_by_label("Title").fill("Our lease")
    page.get_by_label("Digest").fill("The rent was agreed.\nNothing else.")
    press(page, "Apply merge")
    expect(page.locator(".notice.good")).to_contain_text("Merged")
    [merged] = hermes.select("sessions", "title = 'Our lease'")
    assert "]\n\n# Our lease\n\nThe rent was agreed.\nNothing else.\nI have read" in text_of(hermes, merged["id"])


def test_titles_and_memory_are_decided_on_the_page(hermes, advisor, tidy):
    kept, renamed = (
        session(hermes, "boil an egg", "Seven minutes."),
        session(hermes, REQUEST, "Done.", title="Untitled"),
    )
    advisor.findings = {"findings": [{"topic": "Lease", "finding": "It ends in May."}]}
    page = tidy("/tidy/titles")
    press(page, "Ask the model")
    fields = page.get_by_label("New title")
    expect(fields.last).to_have_value(re.compile("Lease renewal"))
    fields.first.fill("My own words"), fields.last.fill("")
    assert serious_findings(page) == []
    press(page, "Apply these titles")
    expect(page.locator(".notice.good")).to_contain_text("1 new title")
    assert {each["id"]: each["title"] for each in hermes.select("sessions", "1")} == {
        kept: None,
        renamed: "My own words",
    }
    page.get_by_role("link", name="Past changes").click()
    expect(page.locator(".change li")).to_have_text("Untitled → My own words")
    undo(page)
    page.get_by_role("link", name="Memory").click()
    press(page, "Ask the model")
    expect(page.locator(".finding")).to_contain_text("It ends in May. 2026-06-22 · cli")
    expect(page.locator("#work")).to_have_count(0)
    press(page, "Write the file")
    expect(page.locator(".notice.good")).to_contain_text("SOUL.md")
    assert "It ends in May." in (hermes.home / "memory" / "HERMES_MEMORY.md").read_text(encoding="utf-8")


def test_a_pruned_conversation_is_revived_from_its_page(hermes, hermarium, tidy):
    made = session(hermes, REQUEST, "Done.")
    hermarium.run("sync")
    hermes.prune(made)
    page = tidy(f"/apps/bots/b-default/sessions/{made}")
    page.locator("summary", has_text="Revive").click()
    press(page, "Put it back")
    expect(page.locator(".notice.good")).to_contain_text(f"hermes -r {made}")
    page.locator(".change a").click()
    expect(page.locator(".command")).to_have_text(f"hermes -r {made}")
    assert listed(hermes) == [made]


def test_what_is_left_alone_says_why_and_for_how_long_in_the_readers_language(profile, hermarium):
    old, busy = profile(), profile("piccolo")
    resends(old)
    old.database.execute("ALTER TABLE sessions DROP archived")
    busy.now = time.time() - DAY / 24
    resends(busy)
    hermarium.run("sync")
    with hermarium.app() as client:
        page = client.get("/tidy", headers={"Accept-Language": "pt"}).text
    assert "Atualize-o para a 0.16" in page and "livre a partir de" in page and "/tidy/merge" not in page


def test_a_stale_proposal_is_refused_on_the_page(hermes, hermarium):
    pair = resends(hermes)
    hermarium.run("sync")
    with hermarium.app() as client:
        keys = {"session": re.findall(r'name="session" value="(\w+)"', client.get("/tidy").text)}
        hermes.turn(pair[0], REQUEST, "Again.")
        assert "changed since it was judged" in client.post("/tidy/merge", data=keys).text
        hermarium.run("sync")
        page = client.post("/tidy/digest/apply", data=keys | {"title": "Mine", "text": "My edits"}).text
        assert "changed since the page showed it" in page and "My edits" in page
    assert listed(hermes) == pair


def test_a_limited_token_can_neither_see_nor_change_anything(hermes, hermarium):
    resends(hermes)
    hermarium.run("sync")
    with hermarium.app(hermarium.json("token", "create", "reader", "--bot", "default")["token"]) as client:
        assert {client.request(*route.methods, route.path).status_code for route in router.routes} == {403}
