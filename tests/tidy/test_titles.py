import time

import pytest

from hermarium.tidy.undo import bundles
from tests.support.model_server import Reply
from tests.tidy.homes import REQUEST, session, tables

DERIVED = "The warehouse lease ends in May, draft a renewal letter"


def titles(hermes):
    return [row["title"] for row in hermes.select("sessions", "true")]


def test_only_missing_and_junk_titles_are_replaced_each_uniquely_and_restore_undoes_it(newer, hermarium):
    junk = [None, " ", "20260515_100000_dddddd", "Untitled", "New session #2", "```json", '{"title": "x', "<think>So"]
    junk += ["Okay, the user wants a title", "{"]
    chosen = ["Lease", "Untitled Goose Game", "2026", "[draft] plan", "🙂", "日本", DERIVED.lower()]
    for title in [*junk, *chosen]:
        session(newer, "hi", "Hello!", REQUEST, "Done.", title=title)
    session(newer, REQUEST, "Done.", title="New chat", title_source="user")
    session(newer, REQUEST, "Done.", hidden=1)
    before = tables(newer.home)
    planned = [each["new"] for each in hermarium.json("rename-titles")]
    assert planned == [f"{DERIVED} ({number + 2})" for number in range(len(junk))] and tables(newer.home) == before
    bundle = hermarium.json("rename-titles", "--apply")[0]["bundle"]
    assert titles(newer) == [*planned, *chosen, "New chat", None] and hermarium.json("rename-titles") == []
    hermarium.run("restore", bundle)
    assert tables(newer.home) == before


@pytest.mark.parametrize(
    ("request_", "title"),
    [
        ("fix bug #12 in\n`parser.py` \u202etoday", "Fix bug 12 in parser.py today"),
        ("倉" * 200, "倉" * 59 + "…"),
        ("log in with sk-" + "Ab3" * 12 + " and look", "Log in with [REDACTED] and look"),
        ("git status", "Git status"),
    ],
)
def test_a_derived_title_is_one_safe_line(hermes, hermarium, request_, title):
    session(hermes, request_, "Done.")
    assert [each["new"] for each in hermarium.json("rename-titles")] == [title]


def test_a_session_in_use_keeps_its_title(hermes, hermarium):
    hermes.now = time.time() - 400
    session(hermes, REQUEST, "Done.")
    assert "recently" in hermarium.json("rename-titles", "--apply")[0]["skipped"] and titles(hermes) == [None]


@pytest.mark.parametrize(
    "reply", ["```\n```", "<think>A title", "", Reply('{"title": "Lea"}', cut_short=True), {"title": "```json"}]
)
def test_a_bad_title_from_the_model_is_rejected(hermes, hermarium, advisor, reply):
    session(hermes, REQUEST, "Done.", title="Untitled")
    session(hermes, "book a plumber", "Done.")
    advisor.title = lambda material: reply if REQUEST in material else {"title": "Plumber"}
    hermarium.run("rename-titles", "--apply", status=1)
    assert titles(hermes) == ["Untitled", "Plumber"]


def test_a_name_that_the_owner_gives_meanwhile_or_afterwards_stays(hermes, hermarium, monkeypatch):
    first, second, _ = (session(hermes, REQUEST, "Done.") for _ in range(3))
    save = bundles.save
    monkeypatch.setattr(bundles, "save", lambda *given: (save(*given), hermes.update(first, title="Mine")))
    skipped, renamed, _ = hermarium.json("rename-titles", "--apply")
    assert "changed" in skipped["skipped"]
    hermes.update(second, title="Also mine")
    hermarium.run("restore", renamed["bundle"])
    assert titles(hermes) == ["Mine", "Also mine", None]
