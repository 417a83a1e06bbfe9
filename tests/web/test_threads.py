import re
from datetime import UTC, datetime

import pytest

from tests.support.pages import JUNE_22_PAGE, links_in, text_of
from tests.tidy.homes import resends

BOT = "/apps/bots/b-default"


def lines_in(response):
    return [int(number) for number in re.findall(r'data-copy="line (\d+)', response.text)]


def write_lines(hermes, session, numbers, after=1):
    with hermes.database:
        for number in numbers:
            hermes.row(session, ("user", "assistant")[number % 2], f"line {number}", after=after)


def test_months_and_days_count_their_messages(hermes, app):
    session = hermes.session()
    for _ in range(2):
        hermes.turn(session, "hello", "hi")
        hermes.now += 86_400
    client = app()
    assert "June 2026 2 days · 4 messages" in text_of(client.get(f"{BOT}/history"))
    assert JUNE_22_PAGE in links_in(client.get(f"{BOT}/history/conversations/2026-06"))


@pytest.mark.parametrize("after", [1, 0], ids=["apart", "in one instant"])
@pytest.mark.parametrize("view", ["day", "session"])
def test_paging_either_way_shows_each_message_once(hermes, app, after, view):
    session = hermes.session()
    write_lines(hermes, session, range(181), after)
    client, first = app(), JUNE_22_PAGE if view == "day" else f"{BOT}/sessions/{session}"
    for address, way in ((first, "next"), (f"{first}?last=1", "prev")):
        pages = []
        while address:
            pages.append(lines_in(response := client.get(address)))
            address = next(iter(links_in(response, f'rel="{way}"')), None)
        assert len(pages) == 4
        assert [line for page in (pages if way == "next" else pages[::-1]) for line in page] == list(range(181))


def test_turns_before_a_compression_stay_and_the_place_is_marked(hermes, app):
    session = hermes.session()
    write_lines(hermes, session, range(40))
    hermes.compress(session, "They counted.")
    response = app().get(JUNE_22_PAGE)
    assert lines_in(response) == list(range(40))
    assert text_of(response).count("Context compressed") == 1


def test_a_compression_that_left_no_summary_is_marked_where_it_ends(each_engine, hermes, app):
    write_lines(hermes, hermes.session(), range(40))
    hermes.database.execute("UPDATE messages SET active = 0, compacted = 1 WHERE id <= 30")
    before, after = text_of(app().get(JUNE_22_PAGE)).split("Context compressed")
    assert "line 29" in before
    assert "line 30" in after


def test_resets_undone_turns_and_pruned_history_are_marked(hermes, hermarium, app):
    first = hermes.session("telegram", chat=("1", "Ana"))
    hermes.turn(first, "old question", "old answer")
    hermes.end(first, "session_reset")
    second = hermes.session("telegram", chat=("1", "Ana"))
    hermes.turn(second, "a slip", "a wrong answer")
    hermes.undo(second)
    hermarium.run("sync")
    assert "New conversation after a reset" in text_of(app().get(JUNE_22_PAGE))
    hermes.prune(first)
    text = text_of(app().get(JUNE_22_PAGE))
    assert "old question gone from Hermes" in text
    assert "a slip undone" in text


def test_cron_runs_are_one_click_away_and_never_bury_chats(hermes, app):
    with hermes.database:
        for _ in range(300):
            hermes.turn(hermes.session("cron"), "check the disk", "disk is fine")
    hermes.turn(hermes.session("telegram", chat=("1", "Ana")), "a real question", "an answer")
    client = app()
    day = client.get(JUNE_22_PAGE)
    assert "a real question" in text_of(day)
    assert "disk is fine" not in day.text
    assert "Cron runs 300" in text_of(day)
    assert "disk is fine" in text_of(client.get(links_in(day, "lane=cron")[0]))


def test_a_day_can_be_narrowed_to_a_chat_or_a_channel(each_engine, hermes, app):
    for source, chat in (("telegram", ("1", "Ana")), ("telegram", ("2", "Bo")), ("cli", None)):
        hermes.turn(hermes.session(source, chat=chat), f"from {chat[1] if chat else 'shell'}", "ok")
    client = app()
    day = client.get(JUNE_22_PAGE)
    for marker, expected in {"chat=2": ["Bo"], "channel=cli": ["shell"], 'channel=telegram"': ["Ana", "Bo"]}.items():
        assert sorted(set(re.findall(r"from (\w+)", text_of(client.get(links_in(day, marker)[0]))))) == expected


@pytest.mark.parametrize("source", ["cli", "cron", "subagent"])
def test_a_search_hit_opens_at_its_message(hermes, app, source):
    parent = hermes.session()
    hermes.turn(parent, "hello", "hi")
    session = hermes.session(source, parent_session_id=parent if source == "subagent" else None)
    write_lines(hermes, session, range(200))
    hermes.tool(session, "read_file", {"path": "a"}, "padding " * 2000 + "needle")
    write_lines(hermes, session, range(200, 400))
    client = app()
    [hit] = links_in(client.get("/search?q=needle"), 'class="hit"')
    opened = client.get(hit)
    assert "needle" in text_of(opened)
    assert f'id="{hit.partition("#")[2]}"' in opened.text
    assert 0 not in lines_in(opened)


def test_a_conversation_reads_across_continuations_and_links_its_relatives(hermes, app):
    first = hermes.session(title="The plan")
    write_lines(hermes, first, range(10))
    helper = hermes.session("subagent", parent_session_id=first)
    hermes.turn(helper, "look it up", "found it")
    second = hermes.compress(first, "They planned.", rotate=True)
    write_lines(hermes, second, range(10, 12))
    branch = hermes.branch(second)
    hermes.turn(branch, "what if", "then so")
    client = app()
    whole = client.get(f"{BOT}/sessions/{second}")
    assert lines_in(whole) == list(range(12))
    assert {f"{BOT}/sessions/{helper}", f"{BOT}/sessions/{branch}"} <= set(links_in(whole))
    assert f"{BOT}/sessions/{second}" in links_in(client.get(f"{BOT}/sessions/{branch}"))


def test_a_merged_session_and_its_originals_link_to_each_other(each_engine, hermes, hermarium, app):
    originals = [f"{BOT}/sessions/{session}" for session in resends(hermes)]
    [outcome] = hermarium.json("compact", "--apply")
    client, merged = app(), f"{BOT}/sessions/{outcome['merged']}"
    assert set(originals) <= set(links_in(client.get(merged)))
    assert "from a merged session" in text_of(client.get(merged))
    assert merged in links_in(client.get(originals[0]))
    assert "from a merged session" not in text_of(client.get(JUNE_22_PAGE))


def test_what_is_forgotten_leaves_pages_that_showed_it(hermes, hermarium, app):
    hermes.turn(session := hermes.session(title="A regret", input_tokens=5), "hello", "hi")
    client, pages = app(), (BOT, f"{BOT}/history/conversations/2026-06", "/usage?since=2026-06-01")
    assert all("A regret" in text_of(client.get(page)) for page in pages)
    hermarium.run("forget", "--session", session, "--confirm")
    assert not any("A regret" in text_of(client.get(page)) for page in pages)


@pytest.mark.parametrize(
    ("zone", "utc", "day", "clock"),
    [
        ("Asia/Shanghai", "2026-06-21 16:30", "2026-06-22", "00:30"),
        ("Europe/Lisbon", "2026-03-28 23:30", "2026-03-28", "23:30"),
        ("Europe/Lisbon", "2026-03-29 23:30", "2026-03-30", "00:30"),
    ],
)
def test_a_message_is_on_its_own_day_in_the_configured_zone(hermes, hermarium, app, zone, utc, day, clock):
    hermarium.configure(timezone=zone)
    hermes.now = datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp()
    hermes.row(hermes.session(), "user", "good night")
    client, month = app(), f"{BOT}/history/conversations/{day[:7]}"
    assert links_in(client.get(month), "data-item") == [f"{month}/{day}"]
    assert f"good night {clock}" in text_of(client.get(f"{month}/{day}", headers={"Accept-Language": "en-GB"}))


def test_a_link_to_a_message_survives_a_change_of_time_zone(hermes, hermarium, app):
    hermes.turn(hermes.session(), "good morning", "hello")
    [hit] = hermarium.json("search", "morning")
    hermarium.configure(timezone="Pacific/Honolulu")
    assert "good morning" in text_of(opened := app().get(hit["url"]))
    assert opened.url.path.endswith("2026-06-21")


def test_a_reply_shows_its_file_in_place_of_the_tag_that_sent_it(hermes, app):
    hermes.turn(hermes.session(), "report?", f"Here.\nMEDIA:{hermes.cache('documents', 'q2 report.pdf', b'%PDF')}")
    text = text_of(app().get(JUNE_22_PAGE))
    assert "q2 report.pdf 4 B Here." in text
    assert "MEDIA" not in text


def test_markdown_is_rendered_and_code_highlighted(hermes, app):
    hermes.turn(hermes.session(), "see https://example.com/a?b=1&c=2.", "**bold**\n```python\ndef f(): pass\n```")
    page = app().get(JUNE_22_PAGE)
    assert "<strong>bold</strong>" in page.text
    assert '<span class="code-k">def</span>' in page.text
    assert "https://example.com/a?b=1&c=2" in links_in(page)


def test_dates_numbers_and_words_follow_the_browser(hermes, app):
    write_lines(hermes, hermes.session(), range(1200))
    client = app()
    for language, expected in {"pt-BR": "Junho 2026 1 dia · 1.200 mensagens", "de": "Juni 2026 1 day · 1.200"}.items():
        assert expected in text_of(client.get(f"{BOT}/history", headers={"Accept-Language": language}))


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/apps/bots/b-nobody", 404),
        (f"{BOT}/sessions/none%00", 404),
        (f"{BOT}/history/files?file=none", 404),
        (f"{BOT}/history/conversations/2026-13", 400),
        (f"{BOT}/history/conversations/2026-02/2026-02-30", 400),
        (f"{BOT}/history/conversations/9999-12/9999-12-31", 400),
        (f"{BOT}/history/conversations/1900-01/1900-01-01", 200),
        (f"{JUNE_22_PAGE}?at=none&chat=%00", 200),
        (f"{JUNE_22_PAGE}?before=none", 200),
        ("/usage?since=2026-02-02&until=2026-02-01", 400),
        ("/usage?since=1900-01-01&until=3000-01-01", 200),
        ("/search?q=%22&since=&until=&bot=", 200),
    ],
)
def test_an_odd_address_gets_a_page_and_no_crash(hermes, app, address, status):
    hermes.turn(hermes.session(), "nul \0 inside", "hi")
    response = app().get(address)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
