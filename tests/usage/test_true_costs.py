import csv
import io
import shutil
import time

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.harnesses.hermes.synthetic_state import cron_session_id, set_job
from tests.support import JUNE_22
from tests.support.agents import ClaudeCode, Codex, append, read, text
from tests.support.commands import Hermarium
from tests.support.pages import links_in, text_of

YEAR = ("usage", "--since", "2025-01-01", "--until", "2026-12-31")
DAY = 86_400
SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-4-6"
BY_MODEL = """CREATE TABLE session_model_usage (
    session_id, model, task DEFAULT '', api_call_count, input_tokens, estimated_cost_usd, first_seen, last_seen)"""


@pytest.fixture
def claude(home, hermarium):
    agent = ClaudeCode(home)
    hermarium.configure(sources=agent.settings)
    return agent


def call(claude, session, model, **tokens):
    claude.user(session, "go on")
    message = {"id": claude.new("msg_"), "model": model, "usage": {"input_tokens": 0, "output_tokens": 0} | tokens}
    append(claude.paths[session], claude.record(session, "assistant", [text("Done.")], message))


def figures(table, name="tokens"):
    return {key: totals[name] for key, totals in table.items()}


def test_a_call_falls_on_its_own_day(each_engine, claude, hermarium):
    hermarium.configure(sources=claude.settings, vault=each_engine)
    call(claude, session := claude.start(), SONNET, input_tokens=1000)
    claude.now += 10 * DAY
    call(claude, session, OPUS, input_tokens=99_000)
    assert figures(hermarium.json(*YEAR)["by_day"]) == {"2026-06-22": 1000, "2026-07-02": 99_000}
    june = hermarium.json("usage", "--since", "2026-06-01", "--until", "2026-06-30")
    assert figures(june["by_model"], "cost") == {SONNET: pytest.approx(0.003)}


HOUR = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 60_000}}
ADVICE = [{"type": "message", "input_tokens": 1000}, {"type": "advisor_message", "model": OPUS, "input_tokens": 80_000}]


@pytest.mark.parametrize(
    ("model", "calls", "cost"),
    [
        (SONNET, [HOUR], 0.36 + 0.15),
        (OPUS, [{"input_tokens": 10_000, "speed": "fast"}, {"input_tokens": 10_000, "speed": "standard"}], 0.35),
        (SONNET, [{"input_tokens": 1000, "iterations": ADVICE}], 0.003 + 0.4),
        (SONNET, [{"input_tokens": 300_000}, {"input_tokens": 150_000}, {"input_tokens": 150_000}], 1.8 + 0.9),
        (SONNET, [{"input_tokens": 10_000, "speed": "fast"}], None),
        ("gpt-4o", [HOUR], None),
    ],
)
def test_each_call_gets_its_own_price_or_none(claude, hermarium, model, calls, cost):
    session = claude.start()
    for tokens in calls:
        call(claude, session, model, **tokens)
    assert hermarium.json(*YEAR)["totals"]["cost"] == pytest.approx(cost)


def test_the_owner_can_price_a_mode(claude, hermarium):
    hermarium.configure(sources=claude.settings, prices={f"{SONNET}-fast": {"input": 10, "output": 1}})
    call(claude, claude.start(), SONNET, speed="fast", **HOUR)
    assert hermarium.json(*YEAR)["totals"]["cost"] == pytest.approx(1.2 + 0.4)


def test_a_side_question_counts_only_its_own_calls_and_is_a_persons(claude, hermarium):
    parent = claude.start()
    claude.turn(parent, "tidy the imports", "Tidied.")
    claude.turn(parent, "now the ospreys", "Counted.")
    side = claude.start(parent, "agent-aside_question-1")
    append(claude.paths[side], *(record | {"isSidechain": True} for record in read(claude.paths[parent])[3:]))
    claude.turn(side, "what is a wheel?", "A package.")
    assert hermarium.json(*YEAR)["totals"]["calls"] == 3
    assert hermarium.said(side) == ["what is a wheel?", "A package."]


def test_a_spawned_thread_counts_only_its_own_calls(home, hermarium):
    codex = Codex(home)
    hermarium.configure(sources=codex.settings)
    codex.turn(parent := codex.start(), "map the plovers", "Mapped.")
    child = codex.start(parent)
    append(codex.paths[child], *read(codex.paths[parent])[2:])
    codex.requests[child] = 1
    codex.turn(child, "check one file", "Checked.")
    report = hermarium.json(*YEAR)
    assert [(each["id"], each["totals"]["tokens"]) for each in report["conversations"]] == [(parent, 2100)]
    assert figures(report["by_project"]) == {codex.cwd: 2100}


def test_a_model_stays_within_the_days_on_which_hermes_used_it(hermes, hermarium):
    hermes.database.execute(BY_MODEL)
    session = hermes.session()
    for model, cost in (("opus", 20), ("mini", 0.2)):
        hermes.turn(session, "go on", "done")
        used = {"model": model, "input_tokens": 100, "estimated_cost_usd": cost}
        hermes.insert(
            "session_model_usage", {"session_id": session, "first_seen": hermes.now, "last_seen": hermes.now} | used
        )
        hermes.now += 10 * DAY
    july = hermarium.json("usage", "--since", "2026-07-01", "--until", "2026-07-31")
    assert figures(july["by_model"], "cost") == {"mini": 0.2}
    assert not july["totals"]["apportioned"]


def test_what_syncs_saw_a_session_grow_by_falls_on_those_days(each_engine, hermes, hermarium):
    session = hermes.session()
    for total in (100, 9100, 9400):
        hermes.turn(session, "go on", "done")
        hermes.update(session, input_tokens=total, actual_cost_usd=total / 100)
        hermarium.run("sync")
        hermes.now += DAY
    days = hermarium.json(*YEAR)["by_day"].values()
    assert [(each["tokens"], each["cost"], each["estimated"]) for each in days] == [
        (100, 1, False),
        (9000, 90, False),
        (300, 3, False),
    ]


def test_trace_uses_the_price_of_the_day(hermes, hermarium):
    hermes.now = JUNE_22 - 400 * DAY
    hermes.turn(session := hermes.session(model="o3", input_tokens=1_000_000), "think", "Thought.")
    hermarium.run("sync")
    with hermarium.app() as client:
        assert client.get(f"/trace/{session}").json()["findings"]["usage"]["cost"] == 10
    assert hermarium.json(*YEAR)["totals"]["cost"] == 10


def test_a_daily_job_is_one_row_and_a_subagent_is_its_askers(each_engine, hermes, hermarium):
    set_job(hermes, "abc", name="Digest")
    for _ in range(3):
        hermes.turn(hermes.session("cron", id=cron_session_id(hermes, "abc"), actual_cost_usd=2), "digest", "Done.")
        hermes.now += DAY
    group = hermes.session("telegram", chat=("-5", "Office"), actual_cost_usd=3)
    hermes.turn(group, "[Ana] hello", "Hi.")
    hermes.row(group, "user", "[Rui] look into it")
    hermes.turn(hermes.session("subagent", parent_session_id=group, actual_cost_usd=1), "look", "Looked.")
    hermes.tool(group, "delegate_task", {}, "Looked.")
    hermes.row(group, "assistant", "Done.")
    report = hermarium.json(*YEAR)
    assert figures(report["by_job"], "cost") == {"Digest": 6, "(none)": 4}
    assert figures(report["by_chat"], "cost") == {"Office (telegram)": 4, "(none)": 6}
    assert figures(report["by_sender"], "cost") == {"Ana": 1, "Rui": 3, "(none)": 6}
    assert [(each["label"], each["totals"]["cost"]) for each in report["conversations"]] == [
        ("Digest", 6),
        ("hello", 4),
    ]
    assert (report["by_sender"]["Ana"]["estimated"], report["totals"]["estimated"]) == (True, False)


def test_an_untitled_conversation_shows_its_request_and_folder(claude, hermarium):
    claude.turn(session := claude.start(), "Why is the build so slow? " * 9, "No cache.")
    label = "Why is the build so slow? Why is the build so slow? Why is the build… · café shop"
    assert [(each["title"], each["label"]) for each in hermarium.json("sessions")] == [(None, label)]
    bot = "/apps/bots/b-claude-code"
    with hermarium.app() as client:
        for page in (
            bot,
            f"{bot}/sessions/{session}",
            "/usage?since=2026-06-01",
            "/search?q=cache",
            "/trace",
            "/apps/day",
        ):
            assert label in text_of(client.get(page)), page


def test_a_days_link_keeps_the_bot(hermes, hermarium):
    hermes.turn(hermes.session(input_tokens=5), "go on", "done")
    hermarium.run("sync")
    with hermarium.app() as client:
        page = client.get("/usage?bot=default&since=2026-06-01&until=2026-06-30")
    assert "/apps/bots/b-default/history/conversations/2026-06/2026-06-22" in links_in(page)


def test_csv_cells_are_never_formulas(hermes, hermarium):
    for number, name in enumerate(["=1+1", "\t@SUM(A1)", "a;=1", "Inês"]):
        hermes.turn(hermes.session("telegram", chat=(str(number), name), input_tokens=5), "go on", "done")
    printed = hermarium.run(*YEAR, "--csv").stdout_bytes
    rows = list(csv.DictReader(io.StringIO(printed.decode("utf-8-sig"))))
    assert {row["name"] for row in rows if row["by"] == "sender"} == {"'=1+1", "'@SUM(A1)", "a;'=1", "Inês"}
    assert {row["cost"] for row in rows} == {"unknown"}
    with hermarium.app() as client:
        assert client.get("/api/usage.csv?since=2025-01-01&until=2026-12-31").content == printed


def test_budgets_are_shown_and_raise_an_alert_once_passed(hermes, hermarium):
    hermarium.configure(budgets=[{"month": 100}, {"bot": "default", "day": 2}, {"bot": "nobody", "day": 1}])
    hermes.now = time.time() // DAY * DAY
    hermes.turn(hermes.session(actual_cost_usd=3), "go on", "done")
    assert [each["kind"] for each in hermarium.json("alerts", status=1)] == ["budget", "budget_unknown"]
    with hermarium.app() as client:
        shown = text_of(client.get("/usage"))
    assert "All bots, this month $3.00 of a budget of $100.00" in shown
    assert "Default, today $3.00 over the budget of $2.00" in shown


STEPS = st.tuples(
    st.sampled_from(["cli", "group", "cron", "subagent", "continue", "more", "more", "sync"]),
    st.sampled_from([60, 40_000, 3 * DAY]),
    st.integers(1, 100_000),
)


@settings(max_examples=10, phases=[Phase.generate])
@given(st.lists(STEPS, min_size=4, max_size=14), st.sampled_from(["UTC", "Asia/Kathmandu"]))
def test_the_parts_add_up_and_trace_agrees(tmp_path, steps, zone):
    shutil.rmtree(folder := tmp_path / "example", ignore_errors=True)
    hermes, spent = SyntheticHome(folder / "hermes", JUNE_22, model="o3"), {}
    hermarium = Hermarium(folder / "data", HERMES_HOME=hermes.home)
    hermarium.configure(timezone=zone)
    session = hermes.session()
    for action, pause, tokens in steps:
        hermes.now += pause
        if action == "sync":
            hermarium.run("sync")
        elif action == "continue":
            session = hermes.compress(session, "So far.", rotate=True)
        elif action != "more":
            fields = {"group": {"chat": ("-5", "Office")}, "subagent": {"parent_session_id": session}}.get(action, {})
            fields |= {"id": cron_session_id(hermes, f"job{tokens % 2}")} if action == "cron" else {}
            session = hermes.session("telegram" if action == "group" else action, **fields)
        hermes.turn(session, f"[Member {tokens % 3}] go on {hermes.now}", f"done {hermes.now}")
        spent[session] = spent.get(session, 0) + tokens
        hermes.update(session, input_tokens=spent[session])
    hermes.close()
    report, total = hermarium.json(*YEAR), sum(spent.values())
    for cut in ("day", "bot", "model", "channel", "job", "chat", "sender", "project"):
        assert sum(figures(report[f"by_{cut}"]).values()) == total
        assert sum(filter(None, figures(report[f"by_{cut}"], "cost").values())) == pytest.approx(total * 2e-6)
    with hermarium.app() as client:
        for day, totals in report["by_day"].items():
            assert client.get(f"/api/usage?since={day}&until={day}").json()["totals"]["tokens"] == totals["tokens"]
        traced = [client.get(f"/trace/{each}").json()["findings"]["usage"]["cost"] for each in spent]
    assert traced == pytest.approx([tokens * 2e-6 for tokens in spent.values()])
