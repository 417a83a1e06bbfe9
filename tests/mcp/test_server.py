import json
import shlex
import subprocess
import sys
import tomllib

import pytest
from mcp import MCPError

from tests.support.mcp_client import agent_of

READING = ["hermes_conversations", "hermes_read", "hermes_search"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_four_tools_take_under_3500_bytes(hermarium, mode):
    with agent_of(hermarium, mode=mode) as agent:
        tools, instructions = agent.tools(), agent.client.instructions
    assert {tool.name: list(tool.input_schema["properties"]) for tool in tools} == {
        "hermes_conversations": [],
        "hermes_read": ["conversation", "last", "around", "before", "after", "document", "offset"],
        "hermes_search": ["query", "bot", "since", "until"],
        "hermes_send": ["text", "conversation", "wait_seconds", "request_id", "goal"],
    }
    assert tools[3].input_schema["properties"]["wait_seconds"]["default"] == 25
    assert [tool.annotations.open_world_hint for tool in tools] == [False, False, False, True]
    listed = json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])
    assert instructions and len((listed + instructions).encode()) < 3500
    assert not hermarium.folder.exists()


@pytest.mark.parametrize(
    ("options", "client", "mode"),
    [(["--read-only"], "codex", "legacy"), ([], "hermes-agent", "legacy"), ([], "Hermes", "auto")],
)
def test_a_withheld_send_tool_cannot_be_called_either(hermarium, options, client, mode):
    with agent_of(hermarium, *options, client=client, mode=mode) as agent:
        assert [tool.name for tool in agent.tools()] == READING
        for name in ("send", "nonsense"):
            with pytest.raises(MCPError, match="no such tool") as refusal:
                agent.begin(name, text="Hello").result()
            assert refusal.value.code == -32602


def test_wrong_arguments_are_named_and_loose_ones_are_taken(hermarium, hermes):
    hermes.turn(hermes.session(), "Hello", "Hi.")
    with agent_of(hermarium) as agent:
        assert "`query`" in agent.error("search")
        assert "`query`" in agent.error("search", query=" ")
        assert "`since` must be a day" in agent.error("search", query="a", since="last week")
        assert "`last`" in agent.error("read", last="many")
        assert "`limit`" in agent.error("read", limit=3)
        assert agent.text("read", conversation=None, last="1").count("Z] ") == 1


def test_with_no_hermes_each_tool_says_what_to_do(hermarium):
    with agent_of(hermarium) as agent:
        for tool, arguments in (("conversations", {}), ("read", {}), ("search", {"query": "a"})):
            assert "Set HERMES_HOME" in agent.error(tool, **arguments)


def test_an_unforeseen_failure_keeps_its_words_from_the_model(hermarium):
    (hermarium.folder / "config.yaml").mkdir(parents=True)
    with agent_of(hermarium) as agent:
        error = agent.error("search", query="a")
    assert "hermarium doctor" in error and "Errno" not in error


def test_help_loads_no_sdk_and_the_server_no_database():
    def loaded(modules):
        code = f"import sys, {modules}; print(*sys.modules)"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "mcp" not in loaded("hermarium.cli.mcp, hermarium.cli.connect")
    assert "sqlalchemy" not in loaded("hermarium.cli.mcp, hermarium.mcp.server, hermarium.bridge.service")


def test_each_printed_setup_starts_the_same_working_server(hermarium):
    def printed(client):
        return hermarium.run("mcp", "--read-only", "config", client, "--agent", 'Zoë "Z" 🙂').stdout

    generic = json.loads(printed("generic"))["mcpServers"]["hermarium"]
    command, variables = [generic["command"], *generic["args"]], {"HERMARIUM_HOME": str(hermarium.folder)}
    assert generic["env"] == variables and command[-2:] == ["--agent", 'Zoë "Z" 🙂']
    assert tomllib.loads(printed("codex"))["mcp_servers"]["hermarium"] == generic
    opencode = json.loads(printed("opencode"))["mcp"]["hermarium"]
    assert opencode == {"type": "local", "command": command, "environment": variables}
    claude = shlex.split(printed("claude-code"))
    assert claude[:4] == ["claude", "mcp", "add", "hermarium"] and claude[claude.index("--") + 1 :] == command
    with agent_of(hermarium, command=command) as agent:
        assert [tool.name for tool in agent.tools()] == READING
