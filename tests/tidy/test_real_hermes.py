import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermarium.vault import OWNER
from hermarium.vault.queries.sessions import find_session
from tests.support.model_server import Hold, ModelServer, Tool
from tests.support.real_hermes import RealHermes
from tests.tidy.homes import REQUEST, claude_code_session, tables

SEARCH = """
from hermes_state import SessionDB
store = SessionDB()
for index in ("messages_fts", "messages_fts_trigram"):
    store._conn.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('integrity-check', 1)")
print([[hit["id"] for hit in store.search_messages(words)] for words in ("warehouse", "pallets", "倉庫の契約")])
print([each["id"] for each in store.list_sessions_rich()])
"""


@pytest.fixture
def real(home, hermarium):
    hermarium.configure(archive={"min_idle_seconds": 0})
    with ModelServer() as model, RealHermes(home, model) as hermes:
        yield hermes


def test_hermes_resumes_a_merged_session_and_finds_all_as_it_was_after_a_restore(real, hermarium):
    real.model.script(
        "warehouse", "倉庫の契約 is drafted.", Tool("terminal", command="echo 12 pallets"), "It is signed."
    )
    pair = [real.chat(REQUEST).session for _ in range(2)]
    picture = [
        {"type": "text", "text": "the plan"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}},
    ]
    real.python(f"from hermes_state import SessionDB; SessionDB().append_message({pair[1]!r}, 'user', {picture})")
    found, before = real.python(SEARCH), tables(real.root)
    for mode in ([], ["--delete-originals"]):
        [outcome] = hermarium.json("compact", "--apply", *mode)
        assert real.python(SEARCH).splitlines()[-1] == str([outcome["merged"]])
        hermarium.run("restore", outcome["bundle"])
        assert (real.python(SEARCH), tables(real.root)) == (found, before)

    [outcome], [bot] = hermarium.json("compact", "--apply"), hermarium.json("bots")
    assert real.chat("what is left to do?", resume=outcome["merged"]).session == outcome["merged"]
    system, *history, prompt = real.model.main_requests[-1].messages
    assert all(text in json.dumps(history) for text in (REQUEST, "12 pallets", "It is signed."))
    assert "Hermes" in system["content"] and prompt["content"] == "what is left to do?"
    assert hermarium.json("bots")[0]["messages"] == bot["messages"] + 2
    assert "continued" in hermarium.json("restore", outcome["bundle"])["notes"][0]


def test_hermes_resumes_a_merge_of_its_own_session_and_one_of_another_harness(real, hermarium, vault):
    own = real.chat(REQUEST).session
    hermarium.run("sync")
    with vault.read(OWNER) as view:
        cwd = find_session(view, own).cwd
    claude_code_session(hermarium, time.time(), cwd, "I wrote renewal.md.")
    [outcome] = hermarium.json("compact", "--apply")
    real.chat("where is it?", resume=outcome["merged"])
    assert outcome["sessions"] == [own, "other"]
    assert "I wrote renewal.md." in json.dumps(real.model.main_requests[-1].messages)


def test_a_turn_in_flight_survives_a_merge_and_its_restore(real, hermarium):
    for _ in range(2):
        real.chat(REQUEST)
    real.model.script("slowly", hold := Hold("Here at last."))
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(real.chat, "answer slowly")
        assert hold.reached.wait(120)
        [outcome] = hermarium.json("compact", "--apply", "--delete-originals")
        hold.release()
        hermarium.run("restore", outcome["bundle"])
    assert hermarium.said(turn.result().session) == ["answer slowly", "Here at last."]


def test_hermes_loads_the_installed_skill_and_its_command_runs(real, hermarium):
    hermarium.run("skill", "install")
    shown = real.python("from tools.skills_tool import skill_view; print(skill_view('hermarium-tidy'))")
    [command] = [line for line in json.loads(shown)["content"].splitlines() if line.endswith("-m hermarium")]
    done = subprocess.run(
        f"{command} compact --json", shell=True, env=real.environment(), capture_output=True, check=True
    )
    assert json.loads(done.stdout) == []


AGE = """
from hermes_state import SessionDB
store = SessionDB()
for table, column in (("sessions", "started_at"), ("sessions", "ended_at"), ("messages", "timestamp")):
    store._conn.execute(f"UPDATE {table} SET {column} = {column} - 200 * 86400")
if "last_activity_at" in [each[1] for each in store._conn.execute("PRAGMA table_info(sessions)")]:
    store._conn.execute("UPDATE sessions SET last_activity_at = last_activity_at - 200 * 86400")
store._conn.execute("UPDATE sessions SET ended_at = started_at + 60")
store._conn.commit()
"""
PRUNE = "from hermes_state import SessionDB; SessionDB().prune_sessions(older_than_days=90)"


def continued(real):
    """The prompts that `hermes -c` goes on from."""
    real.run("chat", "-Q", "-c", "-q", "go on")
    return json.dumps(real.model.main_requests[-1].messages[1:])


def test_a_merge_and_a_revival_survive_the_prune_and_leave_todays_work_to_hermes_c(real, hermarium):
    real.model.script("pallets", Tool("terminal", command="echo 12"), "There are twelve.")
    pair, old = [real.chat(REQUEST).session for _ in range(2)], real.chat("count the pallets").session
    real.python(AGE)
    real.chat("the work of today")
    [outcome] = hermarium.json("compact", "--apply")
    real.python(PRUNE)
    assert outcome["sessions"] == pair and hermarium.json("show", old)["gone"]
    bots = hermarium.json("bots")
    revived = hermarium.json("revive", old, "--apply")
    real.python(PRUNE)
    assert hermarium.json("bots") == bots and not hermarium.json("show", outcome["merged"])["gone"]
    assert "the work of today" in continued(real)
    assert real.chat("and now?", resume=revived["session"]).session == old
    roles = [each["role"] for each in real.model.main_requests[-1].messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert hermarium.said(old) == ["count the pallets", "There are twelve.", "and now?", "Hello from the script."]


def test_hermes_c_goes_on_from_the_merge_when_an_original_was_the_last_work(real, hermarium):
    real.chat(REQUEST), real.chat(REQUEST)
    hermarium.run("compact", "--apply")
    assert "Earlier session 2 of 2" in continued(real)


@pytest.mark.parametrize("other_pictures", [0, 1])
def test_a_revived_picture_leaves_hermes_search_index_whole(real, hermarium, other_pictures):
    parts = [
        {"type": "text", "text": "the plan"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ]
    real.python(
        f"""from hermes_state import SessionDB
for name in ("old", "other")[: {1 + other_pictures}]:
    SessionDB().create_session(name, "cli"), SessionDB().append_message(name, "user", {parts})"""
    )
    before = hermarium.json("show", "old")["messages"]
    real.python("from hermes_state import SessionDB; SessionDB().delete_session('old')")
    done = hermarium.json("revive", "old", "--apply")
    real.python(SEARCH)
    assert hermarium.json("show", "old")["messages"] == before and before[0]["files"]
    hermarium.run("restore", done["bundle"])
    real.python(SEARCH)
