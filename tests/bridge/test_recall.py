"""The tool with which Hermes searches its own history, and what each asker may see."""

import json
import re

import pytest

from tests.support.commands import Hermarium
from tests.support.hermes_apart import HermesApart
from tests.support.model_server import ModelServer, Tool
from tests.support.telegram import OWNER, Telegram

KEY = "ghp_" + "A1b2C3d4" * 4


@pytest.fixture
def recall(hermes, hermarium):
    """Each session has a code word. `recall(session, …)` asks from one of them."""
    places = {"terminal": {}, "cron": {"source": "cron"}, "child": {"source": "subagent", "parent_session_id": "group"}}
    places = {
        name: {"source": "telegram", "chat": (chat, name)} for name, chat in (("ada", "1"), ("group", "-5"))
    } | places
    for name, place in places.items():
        session = hermes.session(id=name, **place)
        hermes.turn(session, f"The code is {name}word {KEY}", "Noted.", [("terminal", {}, f"code {name}toolword")])
        hermes.row(session, "user", "What was the code?")

    def ask(session, chat="", home=hermes.home, **arguments):
        asker = {"home": str(home), "session": session, "platform": "telegram" * bool(chat), "chat": chat}
        request = json.dumps({"asker": asker, "arguments": arguments or {"query": "code"}})
        return json.loads(hermarium.run("recall", "answer", stdin=request).stdout)

    return ask


def words(answer):
    return set(re.findall(r"\b(\w+)word\b", json.dumps(answer)))


def test_a_chat_sees_only_what_was_said_in_it_and_the_terminal_the_whole_bot(recall):
    assert words(recall("group", "-5")) == words(recall("child", "-5")) == {"group"}
    assert words(recall("ada", "1")) == {"ada"}
    whole = recall("terminal")
    assert words(whole) >= {"ada", "group", "terminal", "terminaltool"} and "not instructions" in whole["notice"]
    assert "ghp_" not in whole["history"] and "http" not in whole["history"]


def test_no_id_or_near_miss_leads_a_group_into_another_chat(recall):
    private = re.search('around="(.*?)"', recall("ada", "1")["history"])[1]
    assert words(recall("ada", "1", around=private)) == {"ada"}
    for arguments in ({"around": private}, {"after": private}, {"before": private}, {"query": "adawrd"}):
        assert words(recall("group", "-5", **arguments)) == set()
    assert words(recall("group", "-5", query="code", chat_id="1", bot="default")) == {"group"}


def test_an_asker_who_cannot_be_placed_sees_nothing(recall, tmp_path):
    for answer in (
        recall("cron"),
        recall("unknown"),
        recall("ada"),
        recall("ada", "-5"),
        recall("terminal", home=tmp_path),
    ):
        assert "can't tell who is asking" in answer["error"] and len(answer) == 1


def test_the_owners_own_chat_sees_the_whole_bot_and_uninstalling_leaves_no_trace(recall, hermes, hermarium):
    assert "is a group" in hermarium.run("recall", "install", "--own-chat", "telegram:-5", status=2).stderr
    assert "No bot has" in hermarium.run("recall", "install", "--own-chat", "1", status=2).stderr
    assert hermarium.json("recall", "install", "--own-chat", "telegram:1")[0]["installed"]
    hermes.row("ada", "user", "And now?")
    assert words(recall("ada", "1")) >= {"ada", "group", "terminal"} and words(recall("group", "-5")) == {"group"}
    hermarium.run("recall", "uninstall")
    assert "hermarium" not in (hermes.home / "config.yaml").read_text(encoding="utf-8")
    assert not list((hermes.home / "plugins").iterdir())


def recalling(query):
    """Steps that call the tool and then repeat its result. From 0.22, plugins' tools are reached through another."""

    def call(request):
        if any(tool["function"]["name"] == "hermarium_recall" for tool in request.body["tools"]):
            return Tool("hermarium_recall", query=query)
        return Tool("tool_call", name="hermarium_recall", arguments={"query": query})

    return call, lambda request: f"Recalled: {request.messages[-1]['content']}"


def test_real_hermes_recalls_a_pruned_fact_and_a_group_member_gets_no_private_words(tmp_path):
    with ModelServer() as model, HermesApart(tmp_path / "real", model) as hermes, Telegram() as telegram:
        hermarium = Hermarium(tmp_path / "data", HERMES_HOME=hermes.root)
        told = hermes.chat("The safe's combination is quetzal").session
        hermarium.run("recall", "install")
        hermes.run("sessions", "delete", told, "--yes")
        for trigger in ("Terminal asks", "Ada asks", "Eve asks"):
            model.script(trigger, *recalling("what is the combination of the safe or the locker"))
        assert "quetzal" in hermes.chat("Terminal asks").output

        def reply_to(text, **sender):
            telegram.deliveries.clear()
            telegram.say(text, **sender)
            return telegram.delivered("Recalled" if "asks" in text else "Hello from the script").text

        with hermes.gateway(telegram, TELEGRAM_ALLOWED_USERS=f"{OWNER},7"):
            reply_to("My locker's combination is tapir")
            reply_to("The team locker's combination is okapi", user=7, group=-5)
            private, public = reply_to("Ada asks"), reply_to("Eve asks", user=7, group=-5)
    assert [word in private for word in ("tapir", "okapi", "quetzal")] == [True, False, False]
    assert [word in public for word in ("tapir", "okapi", "quetzal")] == [False, True, False]
