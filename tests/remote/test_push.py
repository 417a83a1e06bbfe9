import subprocess

import pytest

from tests.remote.conftest import push, pusher
from tests.support import servers
from tests.support.commands import eventually
from tests.support.homes import PDF, a_bit_of_everything, chatter

QUERIES = ["point", "桂林", "docker", "armazem", "lease", '"long line"', "mist*"]
NOTHING = {"sessions": 0, "messages": 0, "files": 0, "blobs": 0, "errors": []}


def contents(hermarium, bot="default", order="relevance"):
    hits = [hermarium.json("search", query, "--order", order) for query in QUERIES]
    return hermarium.json("export", bot), hermarium.json("sessions", "--all"), hermarium.json("usage"), hits


def a_long_history(hermes):
    """Enough for several deliveries."""
    with hermes.database:
        for number in range(12):
            session = hermes.session()
            chatter(hermes, session, 100, f"topic{number}")
            hermes.turn(session, "Dump it", "Done.", [("cat", {}, f"long line {number}\n" * 40_000)])


def test_a_pushed_home_reads_the_same_on_postgres_and_s3_as_at_home(hermes, hermarium, cloud_hub):
    hermarium.configure(bots={"default": {"name": "Skander"}})
    chat = a_bit_of_everything(hermes)
    with cloud_hub.serving() as client:
        assert push(hermarium, client, pusher(cloud_hub))["blobs"] == 2
        assert contents(cloud_hub, "b-skander") == contents(hermarium)
        assert push(hermarium, client) == NOTHING

        hermes.turn(chat, hermes.document("again.pdf", PDF), "The same bytes.")
        hermes.undo(chat)
        assert push(hermarium, client) == NOTHING | {"sessions": 1, "messages": 2, "files": 1}
        hermes.prune(chat)
        push(hermarium, client)
        assert contents(cloud_hub) == contents(hermarium)
        file = next(file for file in cloud_hub.json("export", "default")["files"] if file["name"] == "again.pdf")
        assert client.get(file["url"]).content == PDF
    assert cloud_hub.json("check")["faults"] == []


def test_forgetting_travels_with_a_push_and_no_push_undoes_the_servers(hermes, hermarium, hub):
    first, second = hermes.session(), hermes.session()
    hermes.turn(first, "docker at home", "Yes.")
    hermes.turn(second, "docker on the server", "Yes.")
    with hub.serving() as client:
        push(hermarium, client, pusher(hub))
        hermarium.run("forget", "--session", first, "--confirm")
        hub.run("forget", "--session", second, "--confirm")
        hermes.turn(second, "docker again", "Yes.")
        push(hermarium, client)
    assert hub.json("search", "docker") == hub.json("sessions", "--all") == []


def test_two_machines_with_one_profile_name_are_two_bots_and_neither_writes_as_the_other(
    hermes, hermarium, hub, machine
):
    hermes.turn(hermes.session(), "Hello", "Hi.")
    (its_hermes, other), first_token, spare_token = machine("other"), pusher(hub), pusher(hub, "spare")
    its_hermes.turn(its_hermes.session(), "Olá", "Olá.")
    with hub.serving() as client:
        push(hermarium, client, first_token)
        assert "another machine" in push(other, client, first_token, status=1)["error"]
        push(other, client, spare_token)
        assert "another machine" in push(hermarium, client, spare_token, status=1)["error"]
        assert [(bot["id"], bot["messages"]) for bot in hub.json("bots")] == [("b-default", 2), ("b-default-2", 2)]

        laptop = hub.json("token", "list")[0]["machine"]
        hub.run("token", "revoke", "laptop")
        assert "token create" in push(hermarium, client, first_token, status=1)["error"]
        assert push(hermarium, client, hub.json("token", "create", "new", "--machine", laptop)["token"]) == NOTHING
    assert first_token.encode() not in (hub.folder / "vault.db").read_bytes()


@pytest.mark.parametrize("victim", ["pusher", "server", "postgres"])
def test_a_push_that_is_cut_off_resumes_and_doubles_nothing(hermes, hermarium, hub, victim):
    a_long_history(hermes)
    port = servers.free_port()
    with servers.Postgres() as postgres:
        hub.configure(vault={"url": postgres.url})
        with hub.serving(port=port) as client:
            arguments = ["push", client.base_url, "--token-stdin"]
            with hermarium.start(*arguments, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
                process.stdin.write(pusher(hub).encode())
                process.stdin.close()
                eventually(lambda: client.get("/api/sessions").json())
                {"pusher": process.kill, "server": client.process.kill, "postgres": postgres.crash}[victim]()
            assert process.returncode != 0
            if victim == "postgres":
                postgres.start()
                assert 0 < push(hermarium, client)["sessions"] < 12
        with hub.serving(port=port) as client:
            assert push(hermarium, client)["sessions"] < 12
        assert contents(hub, order="newest") == contents(hermarium, order="newest")
        assert hub.json("check")["faults"] == []


def test_following_goes_on_through_an_outage(hermes, hermarium, hub):
    session, port = hermes.session(), servers.free_port()
    with hermarium.start(
        "push", f"http://127.0.0.1:{port}", "--follow", "--token-stdin", stdin=subprocess.PIPE
    ) as process:
        try:
            process.stdin.write(pusher(hub).encode())
            process.stdin.close()
            for word in ("first", "second"):
                hermes.turn(session, word, "Yes.")
                with hub.serving(port=port) as client:
                    eventually(lambda word=word: client.get("/api/search", params={"q": word}).json())
        finally:
            process.terminate()


def test_a_token_never_goes_over_plain_http_to_another_machine(hermarium):
    assert "plain HTTP" in hermarium.run("push", "http://history.invalid", "--token-stdin", stdin="x", status=1).stderr
