import re
import shutil
import time

import pytest

from hermarium.harnesses.hermes.synthetic_state import iso, set_job
from tests.support.cron import run_job
from tests.support.pages import links_in, text_of

JOBS = "/apps/bots/b-default/jobs"


def summary(hermarium, *names, **options):
    return {job["id"]: tuple(job[name] for name in names) for job in hermarium.json("jobs", **options)}


@pytest.fixture
def busy(hermes):
    """Returns the digest's sessions."""
    set_job(hermes, "digest", name="Digest", schedule_display="0 7 * * *", next_run_at=iso(time.time() + 3600))
    set_job(hermes, "backup", no_agent=True, script="backup.sh", enabled=False)
    sessions = [run_job(hermes, "digest", "Three mails about wombats.")]
    sessions += [run_job(hermes, "digest", error="RuntimeError: HTTP 402: No credit") for _ in range(2)]
    run_job(hermes, "backup", script=True, error="Script exited with code 3\nstderr:\nnot mounted")
    run_job(hermes, "board", undelivered="send failed; delivery error: Chat not found")
    return sessions


def test_each_job_has_its_runs_errors_and_cost(each_engine, busy, hermarium):
    assert summary(hermarium, "state", "runs", "failed", "streak", "last_error", "cost") == {
        "digest": ("scheduled", 3, 2, 2, "HTTP 402: No credit", 3),
        "backup": ("paused", 1, 1, 1, "Script exited with code 3: not mounted", 0),
        "board": ("scheduled", 1, 0, 0, "Chat not found", 1),
    }
    assert ".xx" in hermarium.run("jobs").stdout
    with hermarium.app() as client:
        assert client.get("/api/jobs").json() == hermarium.json("jobs")
        assert "Digest Failed 2 times in a row" in text_of(client.get(JOBS))
        page = client.get(f"{JOBS}/digest")
    assert "Three mails about wombats." in page.text
    assert {f"/apps/bots/b-default/{to}/{each}" for each in busy for to in ("sessions", "trace")} < set(links_in(page))


def test_a_jobs_cost_has_its_subagents_and_no_chats(each_engine, hermes, hermarium):
    hermes.turn(chat := hermes.session(actual_cost_usd=100), "hello", "Hi.")
    for parent, cost in ((run_job(hermes, "digest"), 2), (chat, 10)):
        hermes.turn(hermes.session("subagent", parent_session_id=parent, actual_cost_usd=cost), "look", "Looked.")
    assert summary(hermarium, "cost") == {"digest": (3,)}


def test_runs_outlast_hermes_records_of_them(busy, hermes, hermarium):
    before = summary(hermarium, "name", "runs", "failed", "last_error")
    (hermes.home / "cron" / "executions.db").unlink()
    assert summary(hermarium, "name", "runs", "failed", "last_error") == before
    shutil.rmtree(hermes.home / "cron")
    assert summary(hermarium, "name", "runs", "failed", "last_error") == before
    assert set(summary(hermarium, "state").values()) == {("deleted",)}
    assert hermarium.json("alerts") == []


def test_runs_that_hermes_dropped_before_the_first_sync_are_found_in_outputs_and_sessions(busy, hermes, hermarium):
    (hermes.home / "cron" / "executions.db").unlink()
    min((hermes.home / "cron" / "output" / "digest").iterdir()).unlink()
    for _ in range(2):
        outcomes = {job["id"]: [run["outcome"] for run in job["latest"]] for job in hermarium.json("jobs")}
        assert outcomes == {
            "digest": ["failed", "failed", "unrecorded"],
            "backup": ["failed"],
            "board": ["undelivered"],
        }
        set_job(hermes, "digest", prompt="Changed")


@pytest.mark.parametrize(
    "style", [lambda line: line.replace(" ", "\xa0"), "\x1b[32m{}\x1b[0m".format], ids=["no-break spaces", "colours"]
)
def test_an_outputs_styled_headings_read_as_plain_ones(style, hermes, hermarium):
    run_job(hermes, "digest", "Nothing new.", script=True)
    run_job(hermes, "digest", script=True, error="No credit")
    (hermes.home / "cron" / "executions.db").unlink()
    for path in hermes.home.glob("cron/output/*/*"):
        path.write_text(re.sub("(?m)^#.*", lambda line: style(line[0]), path.read_text()), encoding="utf-8")
    [job] = hermarium.json("jobs")
    assert [(run["outcome"], run["error"]) for run in job["latest"]] == [("failed", "No credit"), ("completed", None)]
    with hermarium.app() as client:
        page = text_of(client.get(f"{JOBS}/digest"))
    assert "Nothing new." in page
    assert "Response" not in page


def test_a_damaged_list_is_named_and_deletes_no_job(busy, hermes, hermarium):
    before, path = summary(hermarium, "state"), hermes.home / "cron" / "jobs.json"
    whole = path.read_bytes()
    path.write_bytes(whole[:50])
    assert summary(hermarium, "state", status=1) == before
    assert "jobs.json is not valid JSON" in hermarium.json("alerts", status=1)[0]["message"]
    with hermarium.app() as client:
        assert "jobs.json is not valid JSON" in text_of(client.get(JOBS))
    path.write_bytes(b"\xef\xbb\xbf" + whole)
    assert summary(hermarium, "state") == before


def test_a_forgotten_run_loses_its_output_for_good(busy, hermes, hermarium):
    hermarium.run("sync")
    hermarium.run("forget", "--session", busy[0], "--confirm")
    run_job(hermes, "digest")
    assert summary(hermarium, "runs")["digest"] == (4,)
    with hermarium.app() as client:
        assert "wombats" not in client.get(f"{JOBS}/digest").text
    hermarium.run("forget", "--bot", "default", "--confirm")
    assert b"not mounted" not in b"".join(path.read_bytes() for path in hermarium.folder.glob("vault*"))
