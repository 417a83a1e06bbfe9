import pytest

from tests.support.agents import save


@pytest.fixture
def describe(hermarium, home):
    return lambda **keys: hermarium.configure(sources={"generic": [{"name": "scribe", "path": home, **keys}]})


@pytest.mark.parametrize("time", ["2026-06-22T14:00:00+02:00", "2026-06-22 12:00:00", 1782129600, "1782129600000"])
def test_a_document_is_read_by_its_described_keys(time, describe, hermarium, home):
    describe(
        id_key="meta.ref", messages_key="log", role_key="by.kind", text_key="said", time_key="on", bot_roles=["owl"]
    )
    log = [{"by": {"kind": kind}, "said": said, "on": time} for kind, said in (("User", "One"), ("owl", "Two"))]
    save(home / "a.json", {"meta": {"ref": 7}, "title": "Totals", "log": log})
    shown = hermarium.json("show", "7")
    assert (shown["bot"], shown["title"]) == ("b-scribe", "Totals")
    assert [(m["role"], m["text"], m["at"]) for m in shown["messages"]] == [
        ("human", "One", "2026-06-22T12:00:00Z"),
        ("bot", "Two", "2026-06-22T12:00:00Z"),
    ]


def test_a_folder_of_undated_messages_grows_in_order(describe, hermarium, home):
    describe(messages_glob="messages/{id}/*.json")
    save(home / "first.json", {"id": "s1"})
    for number in range(8, 12):
        save(home / f"messages/s1/{number}.json", {"id": number, "role": "user", "text": str(number)})
        hermarium.run("sync")
    assert hermarium.said("s1") == ["8", "9", "10", "11"]
    assert len(hermarium.json("sessions", "--all")) == 1


def test_keys_that_match_nothing_are_an_error(describe, hermarium, home):
    describe()
    save(home / "a.json", {"messages": [{"who": "user", "said": "One"}]})
    assert "Set `role_key` and `text_key`" in hermarium.run("sync", status=1).stderr


def test_an_ambiguous_time_is_named(describe, hermarium, home):
    describe()
    save(home / "a.json", [{"role": "user", "text": "One", "time": "01/02/2026"}])
    assert "'01/02/2026' is neither ISO 8601 nor epoch" in hermarium.run("sync", status=1).stderr
    assert hermarium.said("a") == ["One"]
