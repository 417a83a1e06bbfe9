import time

import pytest

from hermarium.model import Batch, Call, Usage
from hermarium.vault import OWNER
from hermarium.vault.queries.bots import find_bot
from hermarium.vault.writing.writer import write_batch
from tests.support import JUNE_22
from tests.support.pages import text_of

JUNE = ("usage", "--since", "2026-06-01", "--until", "2026-06-30")
DAY = 86_400


def spend(hermes, replies_each_day=(1,), source="cli", **fields):
    session = hermes.session(source, **({"input_tokens": 1000} | fields))
    for replies in replies_each_day:
        for _ in range(replies):
            hermes.turn(session, "go on", "done")
        hermes.now += DAY
    return session


def capture(vault, session, at, usage):
    with vault.read(OWNER) as view:
        bot = find_bot(view, "default")
    with vault.write() as transaction:
        write_batch(transaction, bot.row_id, Batch(calls=[Call(id=str(at), session=session, at=at, usage=usage)]))


def test_a_sessions_usage_is_apportioned_by_each_days_calls(each_engine, hermes, hermarium):
    spend(hermes, (1, 2), actual_cost_usd=3)
    report = hermarium.json(*JUNE)
    days = {day: (each["input"], each["cost"], each["estimated"]) for day, each in report["by_day"].items()}
    assert days == {"2026-06-22": (333, 1, True), "2026-06-23": (667, 2, True)}
    assert hermarium.json("usage", "--since", "2026-06-23")["totals"]["cost"] == 2
    assert "2026-06-22 ~est" in hermarium.run(*JUNE).stdout


def test_a_billed_session_within_one_day_is_no_estimate(hermes, hermarium):
    spend(hermes, actual_cost_usd=3)
    assert "~est" not in hermarium.run(*JUNE).stdout


@pytest.mark.parametrize("answered_as", ["made-up-model", "made-up-model-20260101"])
def test_captured_calls_are_exact_and_never_counted_twice(hermes, hermarium, vault, answered_as):
    session = spend(hermes, (1, 1), estimated_cost_usd=2, api_call_count=2)
    hermarium.run("sync")
    capture(vault, session, JUNE_22 + DAY, Usage(model=answered_as, calls=1, input=900))
    report = hermarium.json(*JUNE)
    days = [(each["input"], each["apportioned"]) for each in report["by_day"].values()]
    assert days == [(100, False), (900, False)]
    assert (report["totals"]["cost"], report["totals"]["calls"]) == (pytest.approx(2), 2)


def test_an_unknown_cost_is_never_zero_and_cached_tokens_count(hermes, hermarium):
    spend(hermes, input_tokens=13, cache_read_tokens=50_000, estimated_cost_usd=0.0, cost_status="unknown")
    totals = hermarium.json(*JUNE)["totals"]
    assert (totals["cost"], totals["tokens"], totals["cache_hit_rate"]) == (None, 50_013, 50_000 / 50_013)
    with hermarium.app() as client:
        for shown in (hermarium.run(*JUNE).stdout, text_of(client.get("/usage?since=2026-06-01"))):
            assert "ost unknown" in shown
            assert "$0" not in shown


def test_a_total_says_when_part_of_it_is_unknown(hermes, hermarium):
    spend(hermes, actual_cost_usd=3)
    spend(hermes, input_tokens=0)
    assert "cost $3.00 + unknown" in hermarium.run(*JUNE).stdout


def test_unknown_costs_are_priced_from_the_table_unless_settings_name_a_price(hermes, hermarium):
    spend(hermes, model="openai/gpt-4o", input_tokens=1_000_000, cache_read_tokens=1_000_000, output_tokens=100_000)
    totals = hermarium.json(*JUNE)["totals"]
    assert (totals["cost"], totals["estimated"]) == (pytest.approx(2.5 + 1.25 + 1), True)
    hermarium.configure(prices={"gpt-4o": {"input": 1, "output": 20}})
    assert hermarium.json(*JUNE)["totals"]["cost"] == pytest.approx(1 + 1 + 2)


def test_usage_is_broken_down_and_the_api_agrees_with_the_command(profile, hermarium):
    root, piccolo = profile(), profile("piccolo", model="other-model")
    first = spend(root, actual_cost_usd=2, title="Long talk")
    root.update(second := root.compress(first, "So far.", rotate=True), input_tokens=5, actual_cost_usd=2)
    root.turn(second, "and", "so", [("search", {}, "found"), ("search", {}, "found"), ("shell", {}, '{"error": "no"}')])
    spend(piccolo, source="cron", actual_cost_usd=3)
    report = hermarium.json(*JUNE)
    costs = {
        by: {name: each["cost"] for name, each in report[f"by_{by}"].items()} for by in ("bot", "model", "channel")
    }
    assert costs == {
        "bot": {"b-default": 4, "b-piccolo": 3},
        "model": {"made-up-model": 4, "other-model": 3},
        "channel": {"cli": 4, "cron": 3},
    }
    assert [(each["title"], each["totals"]["cost"]) for each in report["conversations"]] == [
        ("Long talk", 4),
        (None, 3),
    ]
    assert [tool["name"] for tool in report["tools"]] == ["search", "shell"]
    [failing] = report["failing_tools"]
    assert (failing["name"], failing["calls"], failing["failed"]) == ("shell", 1, 1)
    [failure] = failing["latest_failures"]
    [call] = [each for each in hermarium.json("show", second)["messages"] if "shell" in str(each["tool_calls"])]
    assert failure["url"].endswith(f"/sessions/{second}?at={call['id']}#m-{call['id']}")
    assert hermarium.json(*JUNE, "--bot", "piccolo")["totals"]["cost"] == 3
    with hermarium.app() as client:
        assert client.get("/api/usage?since=2026-06-01&until=2026-06-30").json() == report


@pytest.mark.parametrize(
    ("period", "days"),
    [("this-month", ("2026-03-01", "2026-03-10")), ("last-month", ("2026-02-01", "2026-02-28"))],
)
def test_a_period_names_its_days(hermes, hermarium, period, days):
    report = hermarium.json("usage", "--period", period, "--until", "2026-03-10")
    assert (report["since"], report["until"]) == days


def test_a_running_app_agrees_with_a_fresh_count_as_old_sessions_go_on(each_engine, hermes, hermarium):
    old = spend(hermes, (6,), actual_cost_usd=3, title="Begun long ago")
    spend(hermes, actual_cost_usd=4)
    hermarium.run("sync")
    with hermarium.app() as client:

        def agreed():
            fresh = hermarium.json("usage", "--since", "2026-06-01"), hermarium.json("bots")
            assert (client.get("/api/usage?since=2026-06-01").json(), client.get("/api/bots").json()) == fresh
            return [(each["title"], each["totals"]["cost"]) for each in fresh[0]["conversations"]]

        assert agreed() == [(None, 4), ("Begun long ago", 3)]
        hermes.now = time.time() - 3600
        continuation = hermes.compress(old, "Summary", rotate=True)
        hermes.turn(continuation, "Today", "Yes.", [("terminal", {}, "done")])
        hermes.update(continuation, input_tokens=10, actual_cost_usd=2)
        assert agreed() == [("Begun long ago", 5), (None, 4)]
        hermarium.run("forget", "--session", old, "--confirm")
        assert agreed() == [(None, 4), (None, 2)]
