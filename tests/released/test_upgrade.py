"""Upgrading vaults that release 0.1.0 wrote while in use.

The archive holds a laptop's data folder, the server that it pushed to (as SQLite, and as a dump of PostgreSQL), the
bodies of those pushes, the ids and the token that were given out, and the home that all of it came from.
"""

import json
import signal
import tarfile
import time
from pathlib import Path

import psycopg
import pytest

from tests.support import servers
from tests.support.commands import Hermarium

ERASED = ("retried", "pruned", "traced")  # A fresh import can't have all that these held.


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("vaults-0001-in-use.tar.xz")) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    return tmp_path / "old"


@pytest.fixture
def given(old):
    return json.loads((old / "given.json").read_bytes())


def sources_in(home):
    switched_on = {name: {"enabled": True} for name in ("claude_code", "codex", "opencode", "goose")}
    aider = {"enabled": True, "project_dirs": list(home.glob("projé *"))}
    return switched_on | {
        "aider": aider,
        "generic": [{"name": "scribe", "path": home / "scribé logs"}],
    }


@pytest.fixture
def laptop(old, home):
    """Its sources have gone."""
    laptop = Hermarium(old / "laptop")
    (home / "scribé logs").mkdir(exist_ok=True)
    laptop.configure(sources=sources_in(home))
    return laptop


@pytest.fixture(params=["sqlite", "postgres"])
def hub(request, old):
    hub = Hermarium(old / "hub")
    if request.param == "postgres":
        (hub.folder / "vault.db").unlink()
        hub.configure(vault={"url": (url := servers.new_database(request.getfixturevalue("postgres")))})
        with psycopg.connect(url) as connection:
            connection.execute((old / "hub.sql").read_bytes())
    return hub


@pytest.fixture
def fresh(old, tmp_path):
    """What today's release makes of the same home, after forgetting the same things."""
    fresh = Hermarium(tmp_path / "fresh", HOME=old / "home")
    fresh.configure(sources=sources_in(old / "home"))
    fresh.run("forget", "--message", fresh.json("show", "secret")["messages"][0]["id"], "--confirm")
    fresh.run("forget", "--session", "unwanted", "--confirm")
    return history(fresh)


def history(hermarium):
    hermarium.run("sync")
    found = {}
    with hermarium.app() as client:
        for session in hermarium.json("sessions", "--all"):
            if session["id"] not in (*ERASED, "chat-1"):
                shown = client.get(f"/api/sessions/{session['id']}", params={"bot": session["bot"]}).json()
                for message in shown["messages"]:
                    message["files"] = [file for file in message["files"] if file["name"] != "taxes.pdf"]
                found[session["bot"], session["id"]] = shown["parent"], shown["relation"], shown["messages"]
    return found


def as_pushed(found):
    """The old release didn't send a described harness's keys, so its messages stay as they came, ids and all."""
    described = found["b-scribe", "chat-000001"][2]
    return found | {("b-scribe", "chat-000001"): [message["text"] for message in described]}


def assert_whole(hermarium, given):
    assert [(each["text"], each["state"]) for each in hermarium.json("show", "retried")["messages"][-4:]] == [
        ("Azores", "undone"),
        ("Good choice.", "undone"),
        ("Azores", "kept"),
        ("Lovely in August.", "kept"),
    ]
    assert len(hermarium.said("pruned")) == 4
    assert hermarium.said("traced") == ["Read it", "Done", "/status"]
    assert [call["fidelity"] for call in hermarium.json("trace", "traced")["turns"][0]["calls"]] == ["exact"] * 2
    assert sum(bool(each["merged_into"]) for each in hermarium.json("sessions", "--all")) == 7
    with hermarium.app() as client:
        for uid, (bot, session, _) in given["messages"].items():
            page = client.get(f"/apps/bots/{bot}/sessions/{session}", params={"at": uid})
            assert page.url.params["at"] != uid or f'id="m-{uid}"' in page.text
        for uid, name in given["files"].items():
            assert client.get(f"/api/bots/files/{uid}").status_code == 200, name
    assert hermarium.json("check", "--rebuild")["faults"] == []
    assert not any(word in str(history(hermarium)) for word in ("walrus", "narwhal"))


def test_an_upgraded_vault_equals_a_fresh_import_and_keeps_what_it_alone_has(laptop, fresh, given):
    assert history(laptop) == fresh
    assert_whole(laptop, given)
    old_id = next(uid for uid, (*_, text) in given["messages"].items() if text == "After the rotation")
    assert laptop.json("forget", "--message", old_id, "--confirm")["messages"] == 1


def test_an_upgraded_server_equals_a_fresh_import_of_what_was_pushed(hub, fresh, given):
    assert as_pushed(history(hub)) == as_pushed(fresh)
    assert_whole(hub, given)
    assert hub.said("chat-1") == ["Olá"]
    assert [token["name"] for token in hub.json("token", "list")] == ["laptop"]


def test_a_pusher_of_the_old_release_still_delivers(old, fresh, given, tmp_path):
    hub = Hermarium(tmp_path / "hub")
    with hub.app(hub.json("token", "create", "laptop", "--push")["token"]) as client:
        for blob in (old / "laptop").glob("blobs/*/*"):
            client.put(f"/api/bots/history/blobs/{blob.name}", content=blob.read_bytes())
        for delivery in 2 * json.loads((old / "deliveries.json").read_bytes()):
            assert client.post("/api/bots/history", json=delivery).status_code == 200
    assert as_pushed(history(hub)) == as_pushed(fresh)
    assert_whole(hub, given)
    assert downloads(hub, hub.json("token", "create", "reader", "--bot", "default")["token"], given) == [200, 404]


def downloads(hermarium, token, given):
    ids = {name: uid for uid, name in given["files"].items()}
    with hermarium.app(token) as client:
        return [client.get(f"/api/bots/files/{ids[name]}").status_code for name in ("quote.pdf", "taxes.pdf")]


def test_a_file_that_was_taken_on_a_strangers_word_is_the_owners_alone(laptop, given, tmp_path):
    laptop.run("sync")
    assert downloads(laptop, given["reader"], given) == [200, 404]
    assert "~/Documents/taxes.pdf" in laptop.run("doctor", status=0).stdout
    hub = Hermarium(tmp_path / "hub")
    with hub.serving() as client:
        laptop.run("push", client.base_url, "--token-stdin", stdin=hub.json("token", "create", "x", "--push")["token"])
    assert b"taxes.pdf" not in [blob.read_bytes() for blob in hub.folder.glob("blobs/*/*")]


def test_a_kill_at_any_point_of_the_upgrade_loses_nothing(laptop, fresh, given):
    pause = 0.3
    while (process := laptop.start("sync")) and not time.sleep(pause) and process.poll() is None:
        process.send_signal(signal.SIGKILL)
        process.wait()
        pause *= 1.12
    assert history(laptop) == fresh
    assert_whole(laptop, given)
