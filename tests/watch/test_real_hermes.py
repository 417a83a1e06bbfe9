"""Jobs, memory and alerts, with the real Hermes. Only the model and Telegram are stand-ins."""

import pytest

from tests.support.commands import bearer, eventually
from tests.support.model_server import Fail, ModelServer, Tool
from tests.support.real_hermes import RealHermes
from tests.support.telegram import Telegram

RUN_JOBS = """
from cron import jobs, scheduler

made = [
    jobs.create_job("Write the briefing.", "0 7 * * *", name="Briefing", deliver="local"),
    jobs.create_job("Sum up the mail.", "0 8 * * *", name="Digest", deliver="local"),
    jobs.create_job("", "0 9 * * *", name="Backup", deliver="local", script="backup.sh", no_agent=True),
]
for job in made:
    jobs.trigger_job(job["id"])
scheduler.tick(verbose=False)
"""
DELETE_JOBS = """
from cron import jobs

for job in jobs.list_jobs(include_disabled=True):
    jobs.remove_job(job["id"])
"""
TOOLS = {"cli": ["memory", "skills"], "telegram": ["memory", "skills"]}
REMEMBERING = {"memory_enabled": True, "user_profile_enabled": True}


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


def test_jobs_and_their_runs_outlast_hermes_deleting_them(home, model, hermarium):
    def summary():
        return {job["name"]: (job["runs"], job["failed"], job["last_error"]) for job in hermarium.json("jobs")}

    model.script("Sum up the mail", Fail(400, "The model has been retired"))
    with RealHermes(home, model) as hermes:
        (hermes.root / "scripts").mkdir()
        (hermes.root / "scripts" / "backup.sh").write_text("echo 'not mounted' >&2; exit 3\n", encoding="utf-8")
        hermes.python(RUN_JOBS)
        found = summary()
        assert found["Briefing"] == (1, 0, None)
        assert found["Backup"] == (1, 1, "Script exited with code 3: not mounted")
        assert found["Digest"] == (1, 1, "HTTP 400: The model has been retired")
        hermes.python(DELETE_JOBS)
        for path in (hermes.root / "cron").glob("executions.db*"):
            path.unlink()
    assert summary() == found
    briefing = next(job for job in hermarium.json("jobs") if job["name"] == "Briefing")
    assert (briefing["state"], hermarium.said(briefing["latest"][0]["session"])) == ("deleted", [model.default])
    with hermarium.app() as client:
        assert model.default in client.get(briefing["url"]).text


def test_a_gateways_memory_is_traced_and_a_refusing_model_is_told_once(home, model, hermarium, receiver):
    def remembered():
        return [
            (each["text"], each["current"], each["cause"] and each["cause"]["kind"])
            for each in client.get("/api/memory").json()
            if each["file"] != "SOUL.md"
        ]

    model.script("my rate", Tool("memory", action="add", target="user", content="Rate: 60 EUR"), "Noted.")
    model.script("no rate", Tool("memory", action="remove", target="user", old_text="Rate"), "Dropped.")
    model.script("consider saving to memory", Tool("memory", action="add", target="memory", content="Terse"), "Saved.")
    model.script("refuse", Fail(402, "Insufficient credits"))
    model.script("thanks", "Welcome.")
    turns = {"my rate is 60": "Noted.", "I have no rate": "Dropped.", "thanks": "Welcome.", "bye": model.default}
    settings = {"platform_toolsets": TOOLS, "memory": REMEMBERING | {"nudge_interval": 2}}
    with Telegram() as telegram, RealHermes(home, model, **settings) as hermes:
        hermarium.run("capture", "install")
        with hermarium.serving() as client, hermes.gateway(telegram):
            for said, reply in turns.items():
                telegram.say(said)
                telegram.delivered(reply)
            eventually(lambda: remembered() == [("Rate: 60 EUR", False, "message"), ("Terse", True, "review")], 30)
            assert receiver.notices == []
            for said, reply in (("/new", "ession"), ("my rate again", "Again.")):
                model.script("my rate", "Again.")
                telegram.say(said)
                telegram.delivered(reply)
            guest = bearer(hermarium.json("token", "create", "guest", "--bot", "default")["token"])
            request = f"/api/trace/{hermarium.json('sessions')[0]['id']}/calls/1/request"
            eventually(lambda: "Terse" in client.get(request).text, 20)
            assert "Terse" not in client.get(request, headers=guest).raise_for_status().text
            telegram.say("refuse this private request")
            eventually(lambda: receiver.notices)
            assert client.get("/api/alerts").json()[0]["kind"] == "unanswered"
            model.script("refuse", "Back again.")  # Hermes sends the unanswered message along.
            telegram.say("and now?")
            eventually(lambda: receiver.notices[1:])
            assert client.get("/api/alerts").json() == []
    began, ended = receiver.notices
    assert "Insufficient credits" in began
    assert "private" not in began
    assert ended.startswith("Over: ")
