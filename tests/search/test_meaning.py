"""Search by meaning, with a server whose vectors count a text's topics."""

import json

import pytest

from tests.support.commands import bearer, eventually
from tests.support.loopback import LoopbackServer, json_answer

TOPICS = [("smart", "bulb", "thermostat"), ("lease", "rent"), ("soup", "dinner")]
KEY = "ghp_" + "A1b2C3d4" * 4


class Embeddings(LoopbackServer):
    """Like some real ones, it takes few texts at a time, and no long one."""

    def __init__(self):
        self.texts, self.down, self.size = [], False, 4

    def answer(self, method, path, headers, body):
        texts = json.loads(body)["input"]
        if self.down or len(texts) > 2 or max(map(len, texts)) > 1000:
            return json_answer({"error": "no"}, 503 if self.down else 413)
        self.texts += texts
        vectors = [
            [sum(word in text for word in topic) for topic in TOPICS] + [0.1] * (self.size - 3) for text in texts
        ]
        return json_answer({"data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)][::-1]})


@pytest.fixture
def server(hermes, hermarium):
    for text in (f"Dim the bulbs {KEY}", "The rent is due", "A soup " + "word " * 900, "Hello there"):
        hermes.row(hermes.session(id=text[:3]), "user", text)
    hermes.turn(hermes.session("cron"), "Check", "The thermostat is fine")
    with Embeddings() as server:
        server.settings = {"base_url": f"{server.url}/v1", "model": "topics"}
        hermarium.configure(embeddings=server.settings)
        yield server


def test_meaning_finds_what_has_none_of_the_words_until_it_is_forgotten(hermarium, each_engine, server, profile):
    hermarium.configure(embeddings=server.settings, vault=each_engine)
    (piccolo := profile("piccolo")).row(piccolo.session(), "user", "dinner")
    hermarium.run("sync")
    assert len(server.texts) == 5 and not any("ghp_" in text for text in server.texts)
    assert [(hit["session"], hit["close"]) for hit in hermarium.json("search", "smart home")] == [("Dim", True)]
    assert hermarium.json("search", "smart") == hermarium.json("search", '"smart home"') == []
    token = bearer(hermarium.json("token", "create", "ana", "--bot", "piccolo")["token"])
    with hermarium.app() as client:
        assert client.get("/api/search?q=smart+home").json()
        assert client.get("/api/search?q=smart+home", headers=token).json() == []
        hermarium.run("forget", "--session", "Dim", "--confirm")
        assert "Dim" not in client.get("/api/search?q=smart+home").text


def test_with_the_server_down_or_changed_search_answers_and_says_so(hermarium, server):
    server.down = True
    assert "answered 503" in hermarium.run("sync", status=1).stderr
    answer = hermarium.run("search", "rent due")
    assert "The rent is due" in answer.stdout and "This went by words alone" in answer.stderr
    with hermarium.app() as client:
        assert client.get("/api/search?q=rent+due").headers["Hermarium-Meaning"] == "unavailable"
        assert "went by words alone" in client.get("/search?q=rent+due").text
    server.down = False
    hermarium.run("sync")
    assert hermarium.run("search", "rent due").stderr == ""
    server.size = 6
    assert "another model" in hermarium.run("search", "rent due").stderr
    hermarium.configure(embeddings=server.settings | {"model": "wider"})
    hermarium.run("sync")
    assert hermarium.json("search", "smart home")[0]["session"] == "Dim"


def test_a_running_server_embeds_new_messages(hermes, hermarium, server):
    with hermarium.serving() as client:
        eventually(lambda: client.get("/api/search?q=smart+home").json())
        hermes.row("Hel", "user", "Turn the thermostat down")
        eventually(lambda: len(client.get("/api/search?q=smart+home").json()) == 2)
