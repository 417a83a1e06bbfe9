from contextlib import ExitStack

from tests.support.mcp_client import agent_of


def test_an_agent_is_its_client_and_folder_unless_it_is_named(hermarium, scripted, tmp_path):
    def conversation(folder, *options, client="codex"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        with agent_of(hermarium, *options, client=client, cwd=tmp_path / folder) as agent:
            return agent.send("Hello")["conversation"]

    first = conversation("a/shop")
    assert conversation("a/shop") == first
    named = conversation("a/shop", "--agent", "ana")
    assert conversation("elsewhere", "--agent", "ana", client="opencode") == named
    assert len({first, named, conversation("b/shop"), conversation("a/shop", client="opencode")}) == 4
    assert len({runtime.record["title"] for runtime in scripted.sessions.values()}) == 4


def test_processes_that_start_together_share_one_conversation_for_each_identity(hermarium, scripted):
    with ExitStack() as stack:
        agents = [stack.enter_context(agent_of(hermarium, "--agent", name)) for name in ("ana", "ana", "rui", "rui")]
        for round in ("first", "second"):
            calls = [agent.begin("send", text=f"{round} {number}") for number, agent in enumerate(agents)]
            sent = [call.result().structured_content for call in calls]
            assert [each["reply"] for each in sent] == [f"You said: {round} {number}" for number in range(4)]
            assert sent[0]["conversation"] == sent[1]["conversation"] != sent[2]["conversation"]
    assert len(scripted.sessions) == 2


def test_a_corrupt_map_is_kept_aside_and_an_archived_conversation_is_replaced(hermarium, scripted):
    (path := hermarium.folder / "bridge" / "agents.json").write_bytes(b'{"half": \xff')
    with agent_of(hermarium) as agent:
        assert "none yet" in agent.text("conversations")
        first = agent.send("Hello")["conversation"]
        assert agent.send("Again")["conversation"] == first
        scripted.sessions[first].record["archived"] = 1
        assert agent.send("And again")["conversation"] != first
    assert [kept.read_bytes() for kept in path.parent.glob("agents.damaged-*")] == [b'{"half": \xff']
