"""The official client, over stdio, against the real `hermes serve` with a scripted model."""

import json
import secrets
import threading
from contextlib import closing
from types import SimpleNamespace

import httpx2
import psutil
import pytest

from hermarium.bridge.access import Access
from hermarium.bridge.connections import check_connections
from hermarium.bridge.service import BridgeService
from hermarium.harnesses.hermes.serve.channel import open_channel
from hermarium.harnesses.hermes.serve.rest import Credential, Server
from tests.support.commands import Hermarium, bearer, eventually
from tests.support.hermes_apart import HermesApart
from tests.support.mcp_client import agent_of
from tests.support.model_server import Fail, Hold, ModelServer, Reply, Tool
from tests.support.scripted_serve import TOKEN, ScriptedServe
from tests.support.telegram import Telegram


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with (
        ModelServer() as model,
        HermesApart(tmp_path_factory.mktemp("real"), model, approvals={"timeout": 6}) as hermes,
    ):
        hermes.configure("piccolo")
        with hermes.serve() as served, httpx2.Client(base_url=served.url, headers=bearer(served.token)) as rest:
            yield SimpleNamespace(model=model, hermes=hermes, served=served, rest=rest)


@pytest.fixture
def connected(real, tmp_path):
    hermarium = Hermarium(tmp_path / "data", HERMES_HOME=real.hermes.root)
    hermarium.run("connect", real.served.url, "--token-stdin", stdin=f"{real.served.token}\n")
    return hermarium


def scripted(real, *steps):
    """A message that the model answers with these steps."""
    text = f"Please do job {secrets.token_hex(4)}"
    real.model.script(text, *steps)
    return text


def rows(real, conversation, **query):
    return real.rest.get(f"/api/sessions/{conversation}/messages", params=query).json()["messages"]


def session_count(real):
    return real.rest.get("/api/sessions").json()["total"]


def test_a_reply_comes_with_its_tools_and_a_new_process_reads_it_back(real, connected, tmp_path):
    tools = [Tool("terminal", command="echo one"), Tool("read_file", path="/no/such"), Tool("terminal", command="pwd")]
    text = scripted(real, *tools, "All three tools ran.")
    (shop := tmp_path / "shop").mkdir()
    with agent_of(connected, client="claude-code", cwd=shop) as agent:
        assert "Your conversation: none yet" in agent.text("conversations")
        sent = agent.send(text, wait_seconds=50)
    assert (sent["status"], sent["reply"]) == ("replied", "All three tools ran.")
    ran = [(tool["name"], tool["status"]) for tool in sent["tools"]]
    assert ran == [("terminal", "ok"), ("read_file", "failed"), ("terminal", "ok")]
    assert rows(real, sent["conversation"])[0]["content"].startswith("[Sent by a coding agent, claude-code in shop;")

    with agent_of(connected, client="claude-code", cwd=shop, mode="auto") as agent:
        [own] = [line for line in agent.text("conversations").splitlines() if line.startswith("Your conversation")]
        assert sent["conversation"] in own and "Agent · claude-code in shop" in own
        read = agent.text("read")
        assert text in read and read.endswith("hermes: All three tools ran.") and read.count("\n  tool ") == 3
        assert sent["conversation"] in agent.text("search", query="All three tools")
        again = agent.send(scripted(real, "Second."))
    assert (again["conversation"], again["reply"], again["tools"]) == (sent["conversation"], "Second.", [])


def test_two_agents_in_one_folder_each_get_a_conversation_titled_with_their_goal(real, connected):
    with agent_of(connected) as one, agent_of(connected) as other:
        first = one.send("Hello", goal="Fix the login", wait_seconds=50)["conversation"]
        assert other.send("Hello", goal="Write the docs")["conversation"] != first
        assert one.send("Again")["conversation"] == first and "Agent · Fix the login" in one.text("read")
        assert other.send("Taking over", goal="Fix the login")["conversation"] == first


def test_a_cancelled_send_that_waits_for_an_idle_conversation_is_never_sent(real, connected):
    waiting = threading.Event()

    async def note(*_):
        waiting.set()

    with agent_of(connected) as agent:
        running = agent.send(scripted(real, hold := Hold("Done.")), wait_seconds=0)
        abandoned = agent.begin("send", progress=note, text="Never mind")
        assert hold.reached.wait(60) and waiting.wait(60)
        abandoned.cancel()
        agent.text("conversations")
        hold.release()
        assert agent.send(request_id=running["request_id"])["reply"] == "Done."
        assert agent.send(scripted(real, Reply("Next.", delay=1.5)))["reply"] == "Next."
        assert "Never mind" not in agent.text("read")
    assert not any("Never mind" in request.prompt for request in real.model.requests)


def test_a_retry_gets_the_reply_that_came_after_the_client_gave_up(real, connected):
    text = scripted(real, hold := Hold("At last."), "Asked twice.")
    with agent_of(connected) as agent:
        abandoned = agent.begin("send", text=text)
        assert hold.reached.wait(60)
        abandoned.cancel()
        hold.release()
        eventually(lambda: "At last." in agent.text("read"))
        retried = agent.send(text)
        other = agent.send("Something else", request_id=retried["request_id"])
    assert retried["reply"] == "At last." and "nothing is sent" in other["note"]
    assert len(rows(real, retried["conversation"])) == 2


def test_looking_changes_nothing(real, connected):
    def state():
        return {path: path.read_bytes() for path in connected.folder.rglob("*") if path.is_file()}, session_count(real)

    before = state()
    assert "Signed in." in BridgeService(Access(folder=connected.folder), "test-agent").conversations()
    assert state() == before


def test_the_scripted_server_answers_with_no_field_that_the_real_one_lacks(real):
    def fields(url, token):
        with closing(Server(url, Credential(token=token))) as server, open_channel(server) as channel:
            session = channel.create(f"Compared {secrets.token_hex(4)}")
            assert channel.submit("Hello") is False
            eventually(lambda: channel.listen(1) or channel.ending)
            eventually(lambda: not channel.running(session))
            record = httpx2.get(f"{url}/api/sessions/{session}", headers=bearer(token), trust_env=False).json()
            return (
                channel.ending,
                [row["role"] for row in server.rows(session)[1]],
                {*record, *server.rows(session)[1][1]},
            )

    with ScriptedServe() as server:
        *told, names = fields(server.url, TOKEN)
    *really_told, real_names = fields(real.served.url, real.served.token)
    assert told == really_told and names <= real_names


def test_a_send_during_a_running_turn_leaves_that_turn_whole(real, connected):
    hold = Hold(Tool("terminal", command="echo survived"))
    with agent_of(connected, "--agent", "first") as first, agent_of(connected, "--agent", "second") as second:
        running = first.send(scripted(real, hold, "Finished whole."), wait_seconds=0)
        assert hold.reached.wait(60)
        for agent, conversation in ((first, None), (second, running["conversation"])):
            refused = agent.send("Let me in", conversation=conversation, wait_seconds=0)
            assert (refused["status"], refused["request_id"]) == ("busy", None)
        hold.release()
        assert first.send(request_id=running["request_id"])["reply"] == "Finished whole."
    stored = rows(real, running["conversation"])
    assert [row["role"] for row in stored] == ["user", "assistant", "tool", "assistant"]
    assert "survived" in stored[2]["content"]


def test_two_agents_at_once_each_get_their_own_reply(real, connected):
    holds = [Hold("For Ana."), Hold("For Rui.")]
    with agent_of(connected, "--agent", "ana") as ana, agent_of(connected, "--agent", "rui") as rui:
        calls = [
            agent.begin("send", text=scripted(real, hold), wait_seconds=50)
            for agent, hold in zip((ana, rui), holds, strict=True)
        ]
        assert all(hold.reached.wait(60) for hold in holds)
        for hold in holds:
            hold.release()
        first, second = (call.result().structured_content for call in calls)
        assert (first["reply"], second["reply"]) == ("For Ana.", "For Rui.")
        assert first["conversation"] != second["conversation"]
        assert "For Ana." in ana.text("read") and "For Rui." in rui.text("read")
        assert "no such request_id" in ana.error("send", request_id=second["request_id"])


def test_an_approval_is_reported_left_unanswered_and_its_refusal_told(real, connected, tmp_path):
    (precious := tmp_path / "precious").mkdir()
    hold = Hold(Tool("terminal", command=f"rm -r {precious}"))
    with agent_of(connected) as agent, agent_of(connected) as restarted:
        restarted.text("conversations")
        request = agent.send(scripted(real, hold, "I was not allowed."), wait_seconds=0)["request_id"]
        hold.release()  # So the approval comes up between two calls.
        for each in (agent, restarted):
            waiting = each.send(request_id=request, wait_seconds=50)
            assert waiting["status"] == "awaiting_approval" and f"rm -r {precious}" in waiting["asking"]
        done = restarted.send(request_id=request, wait_seconds=50)
    assert done["reply"] == "I was not allowed." and "BLOCKED" in done["tools"][0]["error"]
    assert precious.exists()


def test_a_question_is_reported_with_its_choices(real, connected):
    def clarify(request):
        """From 0.22 the tool takes a list."""
        question = {"question": "Which shop?", "choices": ["Porto", "Faro"]}
        [tool] = [each["function"] for each in request.body["tools"] if each["function"]["name"] == "clarify"]
        return Tool(
            "clarify", **({"questions": [question]} if "questions" in tool["parameters"]["properties"] else question)
        )

    with agent_of(connected) as agent:
        asked = agent.send(scripted(real, clarify, "Done."))
    with agent_of(connected) as agent:
        again = agent.send(request_id=asked["request_id"])
    for each in (asked, again):
        asking = each["asking"].replace(" (Recommended)", "")
        assert (each["status"], asking) == ("awaiting_approval", "Which shop? (Porto / Faro)")


def test_a_slow_turn_runs_once_however_often_it_is_asked_for(real, connected):
    text, progress = scripted(real, hold := Hold("At last.")), []

    async def note(done, total, message):
        progress.append(done)

    with agent_of(connected) as agent:
        abandoned = agent.begin("send", progress=note, text=text)
        eventually(lambda: progress and hold.reached.is_set())
        abandoned.cancel()
        slow = agent.send(text, wait_seconds=0.2)
    assert (slow["status"], slow["reply"]) == ("still_running", None)
    with agent_of(connected) as agent:
        assert agent.send(text, wait_seconds=0)["request_id"] == slow["request_id"]
        hold.release()
        assert agent.send(text, request_id=slow["request_id"])["reply"] == "At last."
        assert [row["role"] for row in rows(real, slow["conversation"])] == ["user", "assistant"]
        assert agent.send(text)["request_id"] != slow["request_id"]


def test_a_model_failure_ends_without_its_raw_words_and_the_conversation_goes_on(real, connected):
    with agent_of(connected, "--agent", "unlucky") as agent:
        failed = agent.send(scripted(real, Fail(400, "inner workings")), wait_seconds=50)
        assert (failed["status"], failed["reply"]) == ("ended", None)
        assert "model failed" in failed["note"] and "inner workings" not in json.dumps(failed)
        assert "Agent · unlucky" in agent.text("read")
        assert agent.send(scripted(real, "Better now."))["reply"] == "Better now."
    with agent_of(connected, "--agent", "unlucky") as agent:
        assert agent.send(request_id=failed["request_id"])["status"] == "ended"


def test_a_deleted_conversation_is_replaced_and_an_unknown_one_creates_nothing(real, connected):
    with agent_of(connected) as agent:
        first = agent.send("Hello", wait_seconds=50)["conversation"]
        real.rest.delete(f"/api/sessions/{first}").raise_for_status()
        before = session_count(real)
        for name in ("no-such-id", "../status", "search", "stats"):
            assert "hermes_conversations" in agent.error("send", text="Hello", conversation=name)
        assert session_count(real) == before
        second = agent.send("Hello again", wait_seconds=50)
    assert second["status"] == "replied" and second["conversation"] != first


def test_a_named_profile_gets_its_own_titled_conversation_and_an_unknown_one_nothing(real, hermarium):
    def connect(profile, status):
        options = ["--token-stdin", "--profile", profile]
        return hermarium.run("connect", real.served.url, *options, stdin=real.served.token, status=status)

    before = session_count(real)
    assert "no profile 'nobody'" in connect("nobody", 1).stderr
    connect("piccolo", 0)
    with agent_of(hermarium, "--agent", "ana") as agent:
        sent = [agent.send(scripted(real, reply), wait_seconds=50) for reply in ("One.", "Two.")]
        assert "Agent · ana" in agent.text("read")
    assert [each["reply"] for each in sent] == ["One.", "Two."]
    assert len(rows(real, sent[0]["conversation"], profile="piccolo")) == 4
    assert session_count(real) == before


@pytest.mark.parametrize("in_place", [True, False])
def test_a_turn_that_compresses_its_conversation_still_gives_its_reply(real, hermarium, in_place):
    compression = {"enabled": True, "in_place": in_place, "protect_first_n": 1, "protect_last_n": 2}
    real.hermes.configure(profile := f"small-{in_place:d}", compression=compression, model={"context_length": 128_000})
    hermarium.run("connect", real.served.url, "--token-stdin", "--profile", profile, stdin=real.served.token)
    steps = [
        Reply(tools=[Tool("terminal", command=f"seq {n}000 {n + 3}999")], input=120_000 if n == 7 else 200)
        for n in range(1, 9)
    ]
    with agent_of(hermarium) as agent:
        first = agent.send("Hello", wait_seconds=50)
        counted = agent.send(scripted(real, *steps, "Counted."), wait_seconds=50)
        assert counted["reply"] == "Counted." and "Hermes summarised" in agent.text("read")
        assert (counted["conversation"] == first["conversation"]) == in_place
        after = agent.send(scripted(real, "Still here."))
    assert (after["reply"], after["conversation"]) == ("Still here.", counted["conversation"])


@pytest.fixture
def local(real, tmp_path):
    """Another Hermes, whose server the bridge has started."""
    with HermesApart(tmp_path / "other", real.model) as hermes:
        hermarium = Hermarium(tmp_path / "data", **hermes.environment())
        hermarium.run("connect", "--local")
        yield hermes, hermarium
        hermarium.run("connect", "--remove", "local")


def test_our_server_lets_the_owners_own_start(local):
    with local[0].serve() as theirs:
        assert httpx2.get(f"{theirs.url}/api/sessions", headers=bearer(theirs.token), trust_env=False).is_success


def test_the_telegram_thread_is_held_during_a_phone_turn_and_written_only_when_named(real, local):
    hermes, connected = local
    with Telegram() as telegram, hermes.gateway(telegram), agent_of(connected) as agent:
        assert "Telegram thread: none" in agent.text("conversations")
        telegram.say(scripted(real, hold := Hold("For the phone.")))
        assert hold.reached.wait(90)
        assert agent.send("Not now", conversation="telegram", wait_seconds=0)["status"] == "held"
        own = agent.send(scripted(real, "Elsewhere."), wait_seconds=50)
        hold.release()
        telegram.delivered("For the phone.")
        sent = agent.send(scripted(real, "In the thread."), conversation="telegram", wait_seconds=50)
        assert sent["reply"] == "In the thread." and "phone won't show" in sent["note"]
        assert own["conversation"] != sent["conversation"]
        assert f"Telegram thread: {sent['conversation']}" in agent.text("conversations")
        thread = agent.text("read", conversation="telegram")
    assert "For the phone." in thread and "Not now" not in thread and "Elsewhere." not in thread
    assert not any("In the thread." in delivery.text for delivery in telegram.deliveries)


def test_a_password_signs_in_refreshes_and_outlives_its_cookies(real, hermarium):
    password = "correct horse battery"
    account = {"HERMES_DASHBOARD_BASIC_AUTH_USERNAME": "ada", "HERMES_DASHBOARD_BASIC_AUTH_PASSWORD": password}
    account["HERMES_GATEWAY_LOCK_DIR"] = str(hermarium.folder.with_name("locks"))  # As if on another host.
    path = hermarium.folder / "bridge" / "connections.json"

    def cookies(replacement=None):
        stored = json.loads(path.read_bytes())
        credential = stored["vps"]["credential"]
        if replacement:
            credential["cookies"] = replacement
            path.write_text(json.dumps(stored), encoding="utf-8")
        return credential["cookies"]

    with real.hermes.serve("127.0.0.2", **account) as served:
        connect = ["connect", served.url, "--name", "vps", "--username", "ada", "--password-stdin"]
        assert "takes a password" in hermarium.run(*connect[:2], "--token-stdin", stdin="x", status=1).stderr
        assert "refuses the user name or password" in hermarium.run(*connect, stdin="wrong", status=1).stderr
        hermarium.run(*connect, stdin=f"{password}\r\n")
        with agent_of(hermarium) as agent:
            cookies({name: value for name, value in cookies().items() if name != "hermes_session_at"})
            sent = agent.send(scripted(real, f"Yours is {password}."), wait_seconds=50)
            assert sent["reply"] == "Yours is [REDACTED]." and "hermes_session_at" in cookies()
            cookies({"hermes_session_rt": "from-before-a-restart"})
            assert "Signed in." in agent.text("conversations")
            assert cookies()["hermes_session_rt"] != "from-before-a-restart"


def test_a_local_connection_keeps_one_server_and_starts_it_only_to_send(real, tmp_path):
    hermarium = Hermarium(tmp_path / "data", **real.hermes.environment())

    def server():
        return psutil.Process(json.loads((hermarium.folder / "bridge" / "local.json").read_bytes())["server"]["pid"])

    try:
        hermarium.run("connect", "--local")
        first = server()
        hermarium.run("connect", "--local")
        assert server() == first
        first.terminate()
        first.wait(30)
        with agent_of(hermarium, "--agent", "ana") as ana, agent_of(hermarium, "--agent", "rui") as rui:
            assert "The next send starts it" in ana.text("conversations")
            assert [(each.ok, "not running" in each.summary) for each in check_connections(hermarium.folder)] == [
                (True, True)
            ]
            calls = [each.begin("send", text=scripted(real, "Awake."), wait_seconds=50) for each in (ana, rui)]
            assert [call.result().structured_content["reply"] for call in calls] == ["Awake.", "Awake."]
            assert "Awake" in ana.text("search", query="awake")
        second = server()
        assert second.is_running()
    finally:
        hermarium.run("connect", "--remove", "local")
    eventually(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)


def test_hermes_as_the_client_is_not_offered_the_send_tool(real, connected, tmp_path):
    setup = json.loads(connected.run("mcp", "config", "generic").stdout)["mcpServers"]
    with HermesApart(tmp_path / "client", real.model, mcp_servers=setup) as client:
        if "None" in client.python("from importlib.util import find_spec; print(find_spec('mcp'))"):
            pytest.skip("The Hermes that TEST_HERMES names lacks its `mcp` extra.")
        listed = client.run("mcp", "test", "hermarium").stdout
    assert "hermes_search" in listed and "hermes_send" not in listed
