import json
import time
from pathlib import Path

from click.testing import CliRunner

from hermarium.cli import main
from hermarium.harnesses.hermes.synthetic_state import iso, set_job, write_file
from hermarium.plugin.spool import TROUBLE
from hermarium.remote.status import note_push
from hermarium.watch.alerts.alert import WORDINGS
from hermarium.web.language import translations
from tests.support.cron import run_job, tell
from tests.support.pages import text_of

DAY = 86_400
KEY = "sk-ant-api03-" + "Zq8x" * 12


def alerts(hermarium, *options):
    done = CliRunner().invoke(main, ["alerts", "--json", *options], env=hermarium.variables, catch_exceptions=False)
    found = json.loads(done.stdout)
    assert done.exit_code == any(not each["dismissed"] for each in found)
    return found


def kinds(hermarium, *options):
    return [each["kind"] for each in alerts(hermarium, *options)]


def heartbeat(hermes, started_ago, last_ago):
    beat = {"start_time": time.time() - started_ago, "updated_at": iso(time.time() - last_ago)}
    write_file(hermes, "state/gateway.heartbeat", json.dumps(beat))


def card(hermarium):
    with hermarium.app() as client:
        return text_of(client.get("/apps/bots")).partition("made-up-model ")[2].split()[0]


def test_a_healthy_month_raises_no_alert(each_engine, hermes, hermarium):
    direct, group = hermes.session("telegram", chat=("1", "Ana")), hermes.session("telegram", chat=("-5", "Office"))
    set_job(hermes, "digest", next_run_at=iso(time.time() + 3600))
    for ago in range(30, -1, -1):
        hermes.now = time.time() - ago * DAY - 7200
        run_job(hermes, "digest", error="Overloaded" if ago == 9 else None)
        hermes.turn(direct, f"day {ago}", "Fine.", [("web", {}, '{"error": "timeout"}'), ("web", {}, "found")])
        tell(hermes, direct, "note it", action="add", content=f"Fact {ago}")
        hermes.row(group, "user", f"[Rui] lunch, anyone? {ago}", observed=1)
        hermes.row(hermes.session(), "user", "interrupted at the terminal")
    heartbeat(hermes, 31 * DAY, 10)
    assert kinds(hermarium) == []
    assert card(hermarium) == "Well"


def test_job_alerts_clear_by_themselves(hermes, hermarium):
    set_job(hermes, "late", next_run_at=iso(time.time() - 3600))
    run_job(hermes, "digest", error="No credit")
    run_job(hermes, "board", undelivered="Chat not found")
    assert sorted(kinds(hermarium)) == ["delivery_failing", "job_failing", "job_overdue"]
    assert card(hermarium) == "Failing"
    set_job(hermes, "late", next_run_at=iso(time.time() + 60))
    run_job(hermes, "digest")
    run_job(hermes, "board")
    assert kinds(hermarium) == []


def test_a_dismissal_lasts_for_that_occasion_and_hides_no_state(each_engine, hermes, hermarium):
    run_job(hermes, "digest", error="No credit")
    [alert] = alerts(hermarium)
    with hermarium.app() as client:
        assert client.get("/api/alerts").json() == [alert]
        assert "1 dismissed alert" in text_of(client.post(f"/apps/alerts/{alert['id']}/dismiss"))
    run_job(hermes, "digest", error="Still no credit")
    assert (kinds(hermarium), kinds(hermarium, "--all"), card(hermarium)) == ([], ["job_failing"], "Failing")
    run_job(hermes, "digest")
    run_job(hermes, "digest", error="No credit")
    assert kinds(hermarium) == ["job_failing"]


def test_a_gateway_is_down_only_if_it_is_usually_up(hermes, hermarium):
    heartbeat(hermes, 4000, 3900)
    assert kinds(hermarium) == []
    heartbeat(hermes, DAY, 3900)
    assert (kinds(hermarium), card(hermarium)) == (["gateway_down"], "Down")
    heartbeat(hermes, 20, 10)
    assert kinds(hermarium) == []


def test_an_unanswered_message_clears_when_its_chat_is_answered(each_engine, hermes, hermarium):
    hermes.row(hermes.session("telegram", chat=("1", "Ana")), "user", "are you there?")
    assert kinds(hermarium) == ["unanswered"]
    hermes.turn(hermes.session("telegram", chat=("1", "Ana")), "hello?", "Here.")
    hermes.now = time.time() - 60
    hermes.row(hermes.session("telegram", chat=("2", "Rui")), "user", "think about it")
    assert kinds(hermarium) == []


def test_a_tool_that_keeps_failing_is_told_until_it_works(each_engine, hermes, hermarium):
    hermes.turn(session := hermes.session(), "fetch it", "I can't.", [("web", {}, '{"error": "403"}')] * 5)
    assert "tool web has failed 5 times in a row" in alerts(hermarium)[0]["message"]
    hermes.turn(session, "again", "Got it.", [("web", {}, "found")])
    assert kinds(hermarium) == []


def test_a_group_members_change_to_memory_is_told_until_it_is_undone(hermes, hermarium):
    direct, group = hermes.session("telegram", chat=("1", "Ana")), hermes.session("telegram", chat=("-5", "Office"))
    tell(hermes, direct, "sixty", action="add", target="user", content="Rate: 60")
    tell(hermes, group, "[Rui] twenty", action="replace", target="user", old_text="Rate", content="Rate: 20")
    [alert] = alerts(hermarium)
    assert alert["message"] == "Default changed USER.md at the word of Rui, in a group chat."
    with hermarium.app() as client:
        assert "<mark>20</mark>" in client.get(alert["url"]).text.partition('id="found"')[2]
    hermarium.configure(alerts={"trusted_senders": ["Rui"]})
    assert kinds(hermarium) == []
    hermarium.configure()
    tell(hermes, direct, "no, sixty", action="replace", target="user", old_text="Rate", content="Rate: 60")
    assert kinds(hermarium) == []


def test_a_push_that_has_failed_for_an_hour_is_told(hermes, hermarium, vault, monkeypatch):
    hermarium.configure(push={"url": (url := "http://127.0.0.1:9")})
    assert kinds(hermarium) == []
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: hermes.now)
        note_push(vault, url, failure="Connection refused.")
    assert [each["message"] for each in alerts(hermarium)] == [f"The push to {url} is behind. Connection refused."]
    note_push(vault, url)
    assert kinds(hermarium) == []


def test_capture_that_stopped_is_told(hermes, hermarium):
    hermarium.run("capture", "install")
    assert kinds(hermarium) == []
    spool = Path(hermarium.json("capture", "status")[0]["spool"])
    spool.mkdir(parents=True, exist_ok=True)
    (spool / TROUBLE).write_text(f"{time.time()} The spool is full", encoding="utf-8")
    assert [each["message"] for each in alerts(hermarium)] == ["Capture has stopped for Default. The spool is full"]


def test_an_alert_is_sent_once_when_it_begins_and_once_when_it_ends(hermes, hermarium, receiver):
    for error in (f"Bad key {KEY}", "Another error", None, None):
        run_job(hermes, "digest", "Private words", error=error)
        alerts(hermarium, "--notify")
    began, ended = receiver.notices
    assert "job “digest” has been failing" in began
    assert ended.startswith("Over: ")
    assert "Zq8x" * 4 not in began + ended


def test_a_first_import_sends_one_notice_and_a_service_that_is_down_gets_it_later(hermes, hermarium, receiver):
    for number in range(20):
        run_job(hermes, f"job{number}", script=True, error="Broken")
    receiver.down = True
    failure = hermarium.run("alerts", "--notify", status=1).stderr
    assert "couldn't be reached" in failure
    assert "s3cret" not in failure
    receiver.down = False
    for _ in range(2):
        alerts(hermarium, "--notify")
    [notice] = receiver.notices
    assert "And 12 more" in notice


def test_a_test_notice_goes_only_to_the_settings_addresses(hermarium, receiver):
    assert hermarium.json("alerts", "--test") == {"sent": 1}
    hermarium.configure(alerts={"notify": ["nonsense"]})
    assert "doesn't understand" in hermarium.run("alerts", "--test", status=1).stderr
    hermarium.configure()
    assert "alerts.notify" in hermarium.run("alerts", "--test", status=1).stderr
    assert len(receiver.notices) == 1


def test_every_alert_is_translated():
    texts = [text for wording in WORDINGS.values() for text in (wording.happened, wording.advice)]
    assert [text for text in texts if translations("pt").gettext(text) == text] == []
