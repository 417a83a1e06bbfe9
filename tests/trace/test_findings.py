import pytest

from tests.support.captured import Talk, schema
from tests.support.model_server import ModelServer, PrefixCache, Tool
from tests.support.real_hermes import RealHermes

SYSTEM = "# Persona\nYou are a clerk.\n\n# Today\nIt is Monday.\nMind the shop."


def breaks(hermarium, talk):
    return hermarium.json("trace", talk.session)["findings"]["cache_breaks"]


def test_an_unknown_price_is_not_zero_and_cached_tokens_count(hermes, host, hermarium):
    talk = Talk(hermes, host, input_tokens=13, cache_read_tokens=50_000, estimated_cost_usd=0.0, cost_status="unknown")
    talk.say("Hello")
    talk.answer("Hi", usage={"input": 13, "cache_read": 50_000})
    hermarium.run("sync")
    with hermarium.app() as client:
        pages = [
            client.get(f"/apps/bots/b-default/trace/{talk.session}?view={view}").text for view in ("calls", "cost")
        ]
    for shown in (*pages, hermarium.run("trace", talk.session).output):
        assert "50,000" in shown
        assert "unknown" in shown
        assert "$" not in shown

    hermarium.configure(prices={"made-up-model": {"input": 10, "output": 10, "cache_read": 1}})
    assert "$0.0501 ~est" in hermarium.run("trace", talk.session, "--call", 1).output


def test_a_changed_line_is_named_beside_the_providers_cache_count(hermes, host, hermarium):
    talk = Talk(hermes, host, system=SYSTEM)
    for number, cached in enumerate((0, 9900, 200), 1):
        talk.system = SYSTEM.replace("Monday", "Tuesday") if number == 3 else SYSTEM
        talk.say(f"Question {number}")
        talk.answer(f"Answer {number}", usage={"input": 10_000 - cached, "cache_read": cached})
    [found] = breaks(hermarium, talk)
    assert (found["call"], found["cause"], found["place"]) == (3, "system", "Today")
    assert found["diff"] == [" # Today", "-It is Monday.", "+It is Tuesday."]
    printed = hermarium.run("trace", talk.session).output
    assert (
        "the system prompt changed (Today). Cache read: 9,900 before, 200 now.\n   # Today\n  -It is Monday." in printed
    )


@pytest.mark.parametrize(
    ("change", "cause", "added"),
    [
        (lambda talk: setattr(talk, "model", "other"), "model", "+other"),
        (lambda talk: setattr(talk, "tools", [*talk.tools, schema("sing")]), "tools", "sing"),
        (lambda talk: talk.messages.__setitem__(0, {"role": "user", "content": "x" * 900 + "B"}), "messages", "xB"),
        (lambda talk: None, "unchanged", ""),
    ],
)
def test_the_first_difference_is_the_cause(hermes, host, hermarium, change, cause, added):
    talk = Talk(hermes, host)
    talk.say("x" * 900 + "A")
    talk.answer("Hi", usage={"cache_read": 5000})
    change(talk)
    talk.say("Again")
    talk.answer("Hello", usage={"input": 5000})
    [found] = breaks(hermarium, talk)
    assert found["cause"] == cause
    assert added in "".join(found["diff"][-1:])
    assert all(len(line) < 170 for line in found["diff"])


def test_what_was_resent_and_what_was_never_used_are_weighed(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.say("Read both")
    talk.use("read_file", {"path": "big"}, "word" * 1000)
    talk.use("read_file", {"path": "x" * 2000}, "small")
    talk.answer("Read")
    talk.say("Thanks")
    talk.answer("Welcome")
    findings = hermarium.json("trace", talk.session)["findings"]

    weighed = [(each["call"], each["kind"], each["times"], each["total"]) for each in findings["resent"][:2]]
    assert weighed == [(1, "result", 3, 3000), (2, "arguments", 2, 1006)]
    assert [(tool["name"], tool["times"]) for tool in findings["unused_tools"]] == [("paint", 4)]
    assert [context["results"] for context in findings["context"]] == [0, 1000, 1002, 1002]
    [tool] = hermarium.json("trace", talk.session, "--call", 1)["tools"]
    assert (tool["result"]["heavy"], tool["arguments"][0]["heavy"], tool["replayed"]) == (True, False, 3)


def test_a_failed_turn_and_calls_without_rows_keep_their_places(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.say("One")
    talk.call(error="Refused")
    talk.say("Two")
    talk.call(reply="")
    talk.answer("ok")
    talk.say("Three")
    talk.answer("ok")
    turns = hermarium.json("trace", talk.session)["turns"]
    calls = [[(call["text"], bool(call["message"])) for call in turn["calls"]] for turn in turns]
    assert calls == [[("", False)], [("", False), ("ok", True)], [("ok", True)]]
    assert turns[0]["calls"][0]["attempts"][0]["error"]["message"] == "Refused"


def test_a_field_that_no_reader_would_miss_breaks_a_real_prefix_cache(home, hermarium):
    with ModelServer() as model, RealHermes(home, model) as hermes:
        model.cache = PrefixCache()
        model.script("count", Tool("terminal", command="seq 3000"), "Counted.")
        hermarium.run("capture", "install")
        session = hermes.chat("count").session
        hermes.chat("thanks", resume=session)
    report = hermarium.json("trace", session)
    _, second, third = (call["usage"] for turn in report["turns"] for call in turn["calls"])
    missed = third["cache_read"] < second["input"] + second["cache_read"]
    found = [(each["call"], each["place"], each["diff"][-1]) for each in report["findings"]["cache_breaks"]]
    assert missed and found == [(3, "tool", '- "name": "terminal",')]
    assert [(step["call"], step["name"]) for step in report["turns"][0]["steps"]] == [(1, "terminal")]
    assert "3000" in report["turns"][0]["steps"][0]["result"]


def test_resends_are_counted_alike_where_capture_began_midway_or_a_message_changed(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.call, captured = lambda **_: None, talk.call
    talk.say("Read it")
    talk.use("read_file", {"path": "big"}, "word" * 1000)
    talk.answer("Read")
    talk.call = captured
    for number in range(3):
        talk.messages[2] = talk.messages[2] | {"name": f"tool{number}"}
        talk.say("More")
        talk.answer(f"Answer {number}")
    [tool] = hermarium.json("trace", talk.session, "--call", 1)["tools"]
    assert tool["replayed"] == hermarium.json("trace", talk.session)["findings"]["resent"][0]["times"] == 4


def test_reconstructed_calls_follow_a_model_switch_and_show_what_they_cannot_explain(hermes, hermarium):
    columns = "session_id, model, task, input_tokens, first_seen, last_seen"
    hermes.database.execute(f"CREATE TABLE session_model_usage ({columns})")
    made, times = hermes.session(model="old", input_tokens=30_000), []
    for _ in range(3):
        hermes.turn(made, "Hello", "Hi")
        times.append(hermes.now)
    uses = [
        ("old", "", times[0] - 1, times[1] - 1),
        ("new", "", times[2], times[2]),
        ("cheap", "title", times[0], times[0]),
    ]
    for model, task, first, last in uses:
        hermes.insert(
            "session_model_usage", dict(zip(columns.split(", "), (made, model, task, 15_000, first, last), strict=True))
        )
    report = hermarium.json("trace", made)
    assert [turn["calls"][0]["model"] for turn in report["turns"]] == ["old", "old", "new"]
    assert [(each["call"], each["cause"]) for each in report["findings"]["cache_breaks"]] == [(3, "model")]
    assert hermarium.json("trace", made, "--call", 3, "--request")["model"] == "new"
    assert 29_995 < sum(each["chat"] + each["unknown"] for each in report["findings"]["context"]) <= 30_000
