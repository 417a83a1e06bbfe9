"""Reading and searching from the vault, and how far each server may see."""

import pytest
from mcp import MCPError

from hermarium.bridge.access import Access
from hermarium.bridge.service import BridgeService
from hermarium.errors import NotFound
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support import JUNE_22
from tests.support import TOKEN as OWNERS_TOKEN
from tests.support.commands import Hermarium
from tests.support.mcp_client import agent_of
from tests.support.scripted_serve import TOKEN, ScriptedServe


def desk_of(hermarium, *bots):
    return BridgeService(Access(folder=hermarium.folder, bots=bots), "test-agent")


@pytest.fixture
def two_bots(hermes, profile):
    piccolo = profile("piccolo")
    hermes.turn(hermes.session(id="roots", title="Root's title"), "The lease in Lisbon", "Signed.")
    piccolo.turn(piccolo.session(id="piccolos"), "The lease in Porto", "Pending.")


def test_without_a_connection_the_vault_is_read_and_searched(hermarium, each_engine, hermes):
    session = hermes.session("telegram", chat=("1", "Ada"), title="Stock")
    hermes.turn(session, "Long ago", "Indeed.")
    hermes.turn(session, hermes.document("stock.pdf", b"pdf") + "Count it", "Twelve.", [("terminal", {"n": 1}, "12")])
    hermes.turn(session, "A mistake", "Undone.")
    hermes.undo(session)
    with agent_of(hermarium) as agent:
        overview = agent.text("conversations")
        assert "Connection: none" in overview and f"Telegram thread: {session}" in overview
        lines = agent.text("read", conversation="telegram", last=2).splitlines()[1:]
        assert [line.rpartition("Z] ")[2] for line in lines] == [
            "Ada: Count it [files: stock.pdf]",
            "  tool terminal(n=1) ok",
            "hermes: Twelve.",
        ]
        found = agent.text("search", query="twelve")
        assert "hermarium connect" in agent.error("send", text="Hello")
    assert session in found and "http://127.0.0.1:32850/apps/bots/b-default/history/conversations/2026-06/" in found


def test_a_server_sees_one_bot_unless_it_is_given_more(hermarium, two_bots):
    root, both = desk_of(hermarium), desk_of(hermarium, "default", "piccolo")
    assert "Lisbon" in root.search("lease") and "piccolo" not in root.search("lease") + root.conversations()
    with pytest.raises(NotFound):
        root.read("piccolos", 5)
    assert "Lisbon" in both.search("lease") and "Porto" in both.search("lease") and "Porto" in both.read("piccolos", 5)
    assert "Lisbon" not in desk_of(hermarium, "piccolo").search("lease")


def test_an_added_bots_telegram_thread_never_passes_as_the_connections(hermarium, hermes, profile, scripted):
    scripted.add(hermes.session())
    piccolo = profile("piccolo")
    piccolo.turn(piccolo.session("telegram", chat=("1", "Ada")), "Hello", "Hi.")
    with pytest.raises(NotFound, match="no Telegram thread"):
        desk_of(hermarium, "piccolo").read("telegram", 5)


def test_another_machines_bot_is_known_by_its_sessions_and_never_by_its_name(hermarium, two_bots, scripted, tmp_path):
    scripted.add("roots")  # That machine began as a copy of this one.
    scripted.add("remote")
    with pytest.raises(NotFound, match="no history of the connection vps"):
        desk_of(hermarium).search("lease")
    added = desk_of(hermarium, "piccolo").search("lease")
    assert "Porto" in added and "Lisbon" not in added and "no history of the connection" in added

    far = SyntheticHome(tmp_path / "far", JUNE_22)
    far.turn(far.session(id="remote"), "The lease in Faro", "Agreed.")
    far.close()
    with hermarium.serving() as server:
        pusher = Hermarium(tmp_path / "far-data", HERMES_HOME=far.home)
        pusher.run("push", server.base_url, "--token-stdin", stdin=OWNERS_TOKEN)
    found = desk_of(hermarium).search("lease")
    assert "Faro" in found and "Lisbon" not in found


def test_the_vault_answers_while_the_server_is_away_and_says_so(hermarium, two_bots):
    with ScriptedServe() as server:
        server.add("piccolos")
        hermarium.run("connect", server.url, "--token-stdin", stdin=TOKEN)
    desk = desk_of(hermarium)
    for answer in (desk.read(None, 5), desk.conversations()):
        assert "piccolos" in answer and "doesn't answer" in answer and "roots" not in answer


def test_a_limited_token_sees_only_its_bots_never_sends_and_ends_when_revoked(hermarium, two_bots, scripted):
    scripted.add("roots", title="Root's title").store("user", "The lease in Lisbon")
    token = hermarium.json("token", "create", "ana", "--bot", "piccolo")["token"]
    with agent_of(hermarium, "--bot", "default", HERMARIUM_TOKEN=token) as agent:
        assert "There is no bot" in agent.error("search", query="lease")
    with agent_of(hermarium, HERMARIUM_TOKEN=token) as agent:
        assert "hermes_send" not in [tool.name for tool in agent.tools()]
        seen = agent.text("conversations") + agent.text("search", query="lease") + agent.text("read")
        seen += agent.error("read", conversation="roots")
        with pytest.raises(MCPError):
            agent.send("Hello")
        assert "Porto" in seen and not any(word in seen for word in ("Lisbon", "oot", "default", "vps"))
        hermarium.run("token", "revoke", "ana")
        assert "may not read" in agent.error("search", query="lease")
    for refused in (token, token[:-1], hermarium.json("token", "create", "laptop", "--push")["token"]):
        with agent_of(hermarium, HERMARIUM_TOKEN=refused) as agent:
            assert "may not read" in agent.error("read") and "may not read" in agent.error("conversations")
            with pytest.raises(MCPError):
                agent.send("Hello")
    assert not scripted.methods("prompt.submit")


def test_the_owners_stored_token_limits_nothing(hermarium, two_bots, monkeypatch):
    hermarium.run("sync")
    (hermarium.folder / "token").write_text(token := f"hmr_{'0' * 48}", encoding="utf-8")
    monkeypatch.setenv("HERMARIUM_TOKEN", token)
    assert "Lisbon" in desk_of(hermarium).search("lease")


def test_secrets_and_recall_in_the_vault_never_reach_the_agent(hermarium, hermes, scripted):
    key, recall = "ghp_" + "A1b2C3d4" * 4, "<memory-context>a private zebra</memory-context>"
    session = hermes.session(title=f"needle {key}")
    scripted.add(session)
    hermes.row(session, "user", f"needle {'x' * 200} {TOKEN}\n\n{recall}", api_content=f"needle\n\n{recall}")
    hermes.tool(session, "terminal", {"command": f"needle {key}"}, f"Error needle {recall} {TOKEN}", reasoning=key)
    hermes.row(session, "assistant", f"needle {recall} \0 {key}")
    desk = desk_of(hermarium)
    found = desk.search("needle")
    del scripted.sessions[session]
    for result in (found, desk.read(session, 10)):
        assert result.count("needle") >= 4
        assert not any(part in result for part in ("ghp_", TOKEN[:6], "zebra", "\0"))
    assert desk.search("zebra").startswith("Nothing") and desk.search(TOKEN).startswith("Nothing")


def test_a_read_is_bounded_and_keeps_the_newest(hermarium, hermes):
    session = hermes.session()
    for number in range(60):
        hermes.turn(session, "word " * 5000, f"Answer {number}", [("terminal", {"command": "y" * 9000}, "z")] * 40)
    read = desk_of(hermarium).read(None, 10_000)
    assert len(read) < 25_000 and read.endswith("Answer 59") and "left out" in read and "10 earlier tools" in read


def test_a_source_that_cannot_be_read_is_not_shown_as_empty(hermarium, hermes):
    with pytest.raises(NotFound, match="no conversation yet"):
        desk_of(hermarium).read(None, 5)
    hermes.close()
    (hermes.home / "state.db").write_bytes(b"not a database" * 100)
    assert "could not be read" in desk_of(hermarium).search("anything")
    with pytest.raises(NotFound, match="could not be read"):
        desk_of(hermarium).read(None, 5)
