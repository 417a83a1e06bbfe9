"""An agent reads around a hit, pages through a conversation, and reads a document."""

import re

import pytest

from tests.support.homes import chatter
from tests.support.mcp_client import agent_of


def given(name, text):
    return re.search(f'{name}="([^"]+)"', text)[1]


def points(text):
    return [int(number) for number in re.findall(r"What about point (\d+)", text)]


def test_a_hit_deep_in_a_conversation_is_read_and_paged_from_in_both_directions(hermarium, hermes):
    session = hermes.session()
    chatter(hermes, session, 80)
    chatter(hermes, hermes.compress(session, "Earlier.", rotate=True), 1, "another")
    with agent_of(hermarium) as agent:
        around = agent.text("read", around=given("around", agent.text("search", query='"about point 6"')), last=5)
        assert points(around) == [5, 6, 7] and "> [2026-06-22" in around
        assert points(agent.text("read", before=given("before", around))) == [0, 1, 2, 3, 4]
        seen, page = [], around
        while "after=" in page:
            seen += points(page := agent.text("read", after=given("after", page), last=50))
        assert seen == list(range(8, 80)) and "another" in page
        end = agent.text("read", last=5)
        assert points(end)[0] - 1 == points(agent.text("read", before=given("before", end), last=2))[-1]
        assert "no such message" in agent.error("read", around="nonsense")


def test_what_hermes_itself_gave_is_paged_from_too(hermarium, hermes, scripted):
    chatter(hermes, session := hermes.session(), 10)
    scripted.add(session).rows = hermes.context(session)
    with agent_of(hermarium) as agent:
        end = agent.text("read", conversation=session, last=4)
        earlier = agent.text("read", conversation=session, before=given("before", end), last=4)
    assert (points(earlier), points(end)) == ([6, 7], [8, 9])


def test_long_documents_and_tool_output_are_read_in_masked_parts(hermarium, hermes):
    key, session = "ghp_" + "A1b2C3d4" * 4, hermes.session("telegram", chat=("1", "Ada"))
    text = f"deposit {key} \x1b[2J\x9b31m " + "filler " * 3000 + "the end"
    hermes.turn(session, hermes.document("lease.txt", text.encode()) + "Here", "Ok", [("fetch", {}, f"quetzal {text}")])
    with agent_of(hermarium) as agent:
        found = agent.text("search", query="deposit") + agent.text("search", query="quetzal")
        for part in ({"document": given("document", found)}, {"around": re.findall('around="(.*?)"', found)[-1]}):
            first, second = agent.text("read", **part), agent.text("read", offset=16_000, **part)
            assert "deposit [REDACTED]" in first and "offset=16000" in first and second.endswith("the end")
            assert not re.search("ghp_|\x1b|\x9b", found + first)


def test_a_near_miss_never_spells_out_a_secret(hermarium, hermes):
    hermes.turn(hermes.session(), "password: swordfishes", "Noted.")
    with agent_of(hermarium) as agent:
        assert agent.text("search", query="password swo*") == agent.text("search", query="password swx*")
        assert "swordfishes" not in agent.text("search", query="swordfi") + agent.text(
            "search", query="swordfihses noted"
        )


@pytest.fixture
def two_bots(hermes, profile):
    piccolo = profile("piccolo")
    piccolo.now += 86_400
    hermes.turn(hermes.session(), "The lease in Lisbon", "Signed.")
    piccolo.turn(piccolo.session(), "The lease in Porto", "Pending.")
    return piccolo


def test_all_bots_are_searched_with_the_switch_and_narrowed_by_bot_and_day(hermarium, two_bots):
    def towns(**arguments):
        return sorted(set(re.findall("in (Lisbon|Porto)", agent.text("search", query="leases", **arguments))))

    with agent_of(hermarium, "--all-bots") as agent:
        assert towns() == ["Lisbon", "Porto"]
        assert towns(bot="piccolo") == towns(since="2026-06-23") == ["Porto"]
        assert towns(until="2026-06-22T10:00:00Z") == ["Lisbon"]
    with agent_of(hermarium) as agent:
        assert "no bot 'piccolo'" in agent.error("search", query="lease", bot="piccolo")


def test_hermes_home_chooses_the_profile(hermarium, two_bots):
    with agent_of(hermarium, HERMES_HOME=str(two_bots.home)) as agent:
        seen = agent.text("read") + agent.text("search", query="lease")
    assert "Porto" in seen and "Lisbon" not in seen
