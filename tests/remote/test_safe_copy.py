"""The server is what is left when a laptop fails, so nothing that the laptop does may take from it."""

import hashlib
import json
import random
import shutil
from collections import Counter

import pytest

from tests.remote.conftest import push, pusher
from tests.support import TOKEN, servers
from tests.support.commands import Hermarium, bearer, eventually
from tests.support.cron import run_job
from tests.support.homes import PDF

SHA256 = hashlib.sha256(PDF).hexdigest()


@pytest.fixture
def server(hub):
    with hub.serving() as client:
        yield client


def blob_in(hermarium):
    return hermarium.folder / "blobs" / SHA256[:2] / SHA256


def delete_database(hermarium):
    for path in hermarium.folder.glob("vault.db*"):
        path.unlink()


def put_back(copy, hermarium):
    shutil.rmtree(hermarium.folder)
    shutil.copytree(copy, hermarium.folder)


def counts(hermarium):
    return {bot["id"]: bot["messages"] for bot in hermarium.json("bots")}


@pytest.mark.parametrize("way_back", ["backup", "new database"])
def test_a_laptop_that_knows_less_takes_nothing_from_the_server(hermes, hermarium, hub, server, tmp_path, way_back):
    pruned, chat = hermes.session(title="Draft"), hermes.session("telegram")
    hermes.turn(pruned, "Hello", "Hi.")
    push(hermarium, server, pusher(hub))
    hermarium.run("backup", tmp_path / "old")
    hermes.update(pruned, title="Lease")
    hermes.turn(chat, hermes.document("lease.pdf", PDF), "Read.")
    push(hermarium, server)
    hermes.prune(pruned)
    shutil.rmtree(hermes.home / "cache")

    put_back(tmp_path / "old", hermarium) if way_back == "backup" else delete_database(hermarium)
    push(hermarium, server)
    [file] = hub.json("export", "default")["files"]
    assert server.get(file["url"]).content == PDF
    assert (hub.json("show", pruned)["title"], counts(hub)) == ("Lease", {"b-default": 4})


def test_a_plain_copy_of_the_data_folder_delivers_what_it_syncs_later(hermes, hermarium, hub, server, tmp_path):
    hermes.turn(hermes.session(), "First", "Yes.")
    push(hermarium, server, pusher(hub))
    shutil.copytree(hermarium.folder, tmp_path / "copy")
    for word in ("Second", "Third", "Fourth"):
        hermes.turn(hermes.session(), word, "Yes.")
        push(hermarium, server)
    put_back(tmp_path / "copy", hermarium)
    for word in "abcdefg":
        hermes.turn(hermes.session(), word, "Yes.")
        hermarium.run("sync")
    push(hermarium, server)
    assert counts(hub) == {"b-default": 22}


@pytest.mark.parametrize("token", ["the same", "--push", "--machine"])
def test_a_machine_that_comes_back_with_a_new_folder_has_the_same_bots(profile, hermarium, hub, server, token):
    profile("idle")
    for each in (profile(), profile("piccolo")):
        each.turn(each.session(), f"Hello from {each.home.name}", "Hi.")
    push(hermarium, server, secret := pusher(hub))
    shutil.rmtree(hermarium.folder)
    if token != "the same":
        machine = [hub.json("token", "list")[0]["machine"]] * (token == "--machine")
        secret = hub.json("token", "create", "again", token, *machine)["token"]
    push(hermarium, server, secret)
    assert counts(hub) == {"b-default": 2, "b-idle": 0, "b-piccolo": 2}


@pytest.mark.parametrize("synced_first", [False, True])
def test_a_replaced_laptop_fetches_its_history_and_goes_on_pushing(hermes, hermarium, hub, server, synced_first):
    pruned, chat = hermes.session("telegram"), hermes.session()
    hermes.turn(pruned, hermes.document("lease.pdf", PDF) + "The lease", "Read.")
    hermes.turn(chat, "Hello", "Hi.")
    push(hermarium, server, secret := pusher(hub))
    hermes.prune(pruned)
    shutil.rmtree(hermes.home / "cache")
    shutil.rmtree(hermarium.folder)
    if synced_first:
        hermarium.run("sync")

    hermarium.run("fetch", server.base_url, "--token-stdin", stdin=secret, status=1)
    for _ in range(2):
        assert hermarium.json("fetch", server.base_url, "--token-stdin", stdin=TOKEN)["bots"] == ["b-default"]
    hermes.turn(chat, "Back again", "Welcome.")
    assert (hermarium.said(pruned), blob_in(hermarium).read_bytes()) == (["The lease", "Read."], PDF)
    push(hermarium, server, secret)
    assert counts(hub) == counts(hermarium) == {"b-default": 6}
    assert hermarium.json("check")["faults"] == []


@pytest.mark.parametrize("harm", ["lost", "damaged"])
def test_the_next_push_mends_a_blob(hermes, hermarium, hub, server, harm):
    hermes.turn(hermes.session("telegram"), hermes.document("lease.pdf", PDF), "Read.")
    push(hermarium, server, pusher(hub))
    blob_in(hub).unlink() if harm == "lost" else blob_in(hub).write_bytes(PDF[::-1])
    assert "hermarium push" in hub.json("check", status=1)["faults"][0]["remedy"]
    assert push(hermarium, server)["blobs"] == 1
    assert hub.json("check")["ok"]


def test_a_blob_lost_at_home_is_named_and_sent_once_it_is_back(hermes, hermarium, hub, server, tmp_path):
    hermes.turn(hermes.session("telegram"), hermes.document("lease.pdf", PDF), "Read.")
    hermarium.run("sync")
    blob_in(hermarium).rename(tmp_path / "aside")
    [error] = push(hermarium, server, pusher(hub), status=1)["errors"]
    assert ("lease.pdf" in error["source"], counts(hub)) == (True, {"b-default": 2})
    assert hermarium.json("backup", tmp_path / "backup", status=1)["lost"] == ["lease.pdf"]
    (tmp_path / "aside").rename(blob_in(hermarium))
    assert push(hermarium, server)["errors"] == []
    assert server.get(hub.json("export", "default")["files"][0]["url"]).content == PDF


def test_large_and_odd_records_go_through_and_a_refused_one_stops_no_other(hermes, hermarium, hub, server):
    large, signed, refused = hermes.session(), hermes.session(), hermes.session(id="x" * 600)
    with hermes.database:
        for number in range(240):
            hermes.row(large, "user" if number % 2 == 0 else "assistant", f"{number} " + "_" * 280_000)
    call = {"id": "c" * 917, "function": {"name": "search", "arguments": "{}"}}
    hermes.row(signed, "assistant", "Looking.", tool_calls=json.dumps([call]))
    hermes.turn(refused, "Hello", "Hi.")
    for token in (pusher(hub), None):
        [error] = push(hermarium, server, token, status=1)["errors"]
        assert "session xxx" in error["source"]
    assert counts(hub) == {"b-default": 241}


@pytest.mark.parametrize("what", ["bot", "session"])
def test_the_server_keeps_no_bytes_of_what_it_has_forgotten(hermes, hermarium, hub, server, what):
    chat = hermes.session("telegram")
    hermes.turn(chat, "Hello", "Hi.")
    push(hermarium, server, pusher(hub))
    hub.run("forget", f"--{what}", {"bot": "default", "session": chat}[what], "--confirm")
    hermes.turn(chat, hermes.document("lease.pdf", PDF), "Read.")
    push(hermarium, server)
    delete_database(hermarium)
    push(hermarium, server)
    assert (blob_in(hub).exists(), server.get("/api/sessions").json()) == (False, [])


def test_serve_pushes_to_the_address_in_the_settings_and_doctor_tells_how_it_went(hermes, hermarium, hub, server):
    hermarium.configure(push={"url": str(server.base_url)})
    assert [each["status"] for each in hermarium.json("doctor") if each["area"] == "push"] == ["warning"]
    hermarium.run("push", "--token-stdin", stdin=pusher(hub))
    with hermarium.serving():
        hermes.turn(hermes.session(), "docker", "Yes.")
        eventually(lambda: server.get("/api/search", params={"q": "docker"}).json())
    assert [each["status"] for each in hermarium.json("doctor") if each["area"] == "push"] == ["ok"]
    hub.run("token", "revoke", "laptop")
    hermarium.run("push", status=1)
    assert any("revoked" in each["message"] for each in hermarium.json("doctor", status=1))


def test_a_whole_vault_moves_to_postgres_and_back(hermes, hermarium, hub, postgres, s3, tmp_path):
    hermes.turn(hermes.session("telegram"), hermes.document("lease.pdf", PDF) + "docker", "Read.")
    port = servers.free_port()
    with hub.serving(port=port) as server:
        push(hermarium, server, pusher(hub))
    reader, before = hub.json("token", "create", "ana", "--bot", "default")["token"], hub.json("export", "default")
    for step, vault in enumerate([{"url": servers.new_database(postgres), **servers.new_bucket(s3)}, {}]):
        hub.run("backup", tmp_path / f"backup{step}")
        assert "history already" in hub.run("load", tmp_path / f"backup{step}", status=2).stderr
        hub = Hermarium(tmp_path / f"hub{step}", HERMES_HOME=tmp_path / "nowhere")
        hub.configure(vault=vault)
        assert hub.json("load", tmp_path / f"backup{step}") == {"bots": 1, "blobs": 1, "lost": []}
        assert hub.json("export", "default")["files"] == before["files"]
        with hub.serving(port=port) as server:
            assert server.get("/api/search", params={"q": "docker"}, headers=bearer(reader)).json()
            assert push(hermarium, server)["sessions"] == 0
        assert hub.json("check")["ok"]


class Laptop:
    def __init__(self, hermes, hermarium, token):
        self.hermes, self.hermarium, self.token = hermes, hermarium, token
        self.sessions, self.backups = [hermes.session()], []
        self.forgotten = set()  # In its vault as it is now.


@pytest.mark.parametrize("seed", range(4))
def test_the_server_has_once_all_that_was_ever_pushed_and_not_forgotten(hub, server, machine, tmp_path, seed):
    chance, pushed, forgotten = random.Random(seed), set(), set()
    laptops = [Laptop(*machine(name), pusher(hub, name)) for name in ("one", "two")]

    def held_by(hermarium):
        bots = hermarium.json("bots")
        return [message for bot in bots for message in hermarium.json("export", bot["id"])["messages"]]

    def say(laptop, step):
        if chance.random() < 0.3:
            laptop.sessions.append(laptop.hermes.session())
        laptop.hermes.turn(chance.choice(laptop.sessions), f"question {step}", f"answer {step}")

    def sync(laptop, _):
        laptop.hermarium.run("sync")

    def prune(laptop, _):
        if len(laptop.sessions) > 2:
            laptop.hermes.prune(laptop.sessions.pop(1))

    def send(laptop, _):
        push(laptop.hermarium, server, laptop.token)
        pushed.update(message["text"] for message in held_by(laptop.hermarium))
        forgotten.update(laptop.forgotten)

    def forget(laptop, _):
        where, noted = chance.choice([(hub, forgotten), (laptop.hermarium, laptop.forgotten)])
        if messages := [each for each in held_by(where) if not each["text"].startswith("Hello")]:
            where.run("forget", "--message", (message := chance.choice(messages))["id"], "--confirm")
            noted.add(message["text"])

    def back_up(laptop, step):
        laptop.hermarium.run("backup", tmp_path / str(step))
        laptop.backups.append((tmp_path / str(step), set(laptop.forgotten)))

    def go_back(laptop, _):
        if laptop.backups:
            folder, laptop.forgotten = chance.choice(laptop.backups)
            laptop.forgotten = set(laptop.forgotten)
            put_back(folder, laptop.hermarium)

    def rebuild(laptop, _):
        chance.choice([delete_database, lambda each: shutil.rmtree(each.folder)])(laptop.hermarium)
        laptop.forgotten = set()
        laptop.hermarium.run("sync")

    for laptop in laptops:
        laptop.hermes.turn(laptop.sessions[0], f"Hello from {laptop.token[:6]}", f"Hello to {laptop.token[:6]}")
        send(laptop, None)
    for step in range(50):
        chance.choice([*[say] * 4, *[send] * 3, sync, prune, forget, back_up, go_back, rebuild])(
            chance.choice(laptops), step
        )
    assert Counter(message["text"] for message in held_by(hub)) == Counter(pushed - forgotten)
    assert (len(hub.json("bots")), hub.json("check")["faults"]) == (2, [])


def test_a_cron_run_keeps_its_outcome_when_a_new_vault_finds_only_its_session(hermes, hermarium, hub, server):
    run_job(hermes, "backup")
    push(hermarium, server, pusher(hub))
    before = hub.json("jobs")[0]["runs"]
    shutil.rmtree(hermes.home / "cron")
    delete_database(hermarium)
    push(hermarium, server)
    assert hub.json("jobs")[0]["runs"] == before
