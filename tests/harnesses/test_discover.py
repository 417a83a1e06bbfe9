import pytest

from tests.support.agents import Aider, ClaudeCode, Codex, Goose, OpenCode


def test_a_source_that_is_off_is_only_looked_for(hermarium, home):
    claude = ClaudeCode(home)
    claude.turn(claude.start(), "One", "Two")
    (home / ".claude/projects/-shop/broken.jsonl").write_text("broken\n")
    found = {each["source"]: each for each in hermarium.json("discover")}
    assert [found["claude_code"][key] for key in ("state", "exists", "sessions")] == ["off", True, None]
    assert not found["codex"]["exists"]
    assert "sources.claude_code.enabled: true" in hermarium.run("discover").stdout
    assert hermarium.json("sync", status=1)["sessions"] == 0


def test_hermes_can_be_inspected(hermes, hermarium):
    hermes.row(hermes.session(), "user", "Where is the lease?")
    [session] = hermarium.json("discover", "--inspect", "hermes")["sessions"]
    [record] = session["records"]
    assert record["raw"]["content"] == record["read"][0]["text"] == "Where is the lease?"


def test_an_unknown_source_is_refused_with_the_known_ones(hermarium):
    assert "claude_code" in hermarium.run("discover", "--inspect", "clod", status=2).stderr


@pytest.mark.parametrize(
    ("builder", "variable", "usual", "moved", "value"),
    [
        (ClaudeCode, "CLAUDE_CONFIG_DIR", ".claude", "x", "x"),
        (Codex, "CODEX_HOME", ".codex", "x", "x"),
        (OpenCode, "XDG_DATA_HOME", ".local/share", "x", "x"),
        (OpenCode, "OPENCODE_DB", ".local/share/opencode/opencode.db", "x.db", "x.db"),
        (Goose, "GOOSE_PATH_ROOT", ".local/share/goose", "data", "."),
        (Aider, "AIDER_CHAT_HISTORY_FILE", "projé 0/.aider.chat.history.md", "x.md", "x.md"),
    ],
)
def test_a_harness_is_found_by_its_own_variable(builder, variable, usual, moved, value, enable, hermarium, home):
    agent = enable(builder)
    agent.turn(session := agent.start(), "One", "Two")
    (home / usual).rename(home / moved)
    hermarium.variables[variable] = str(home / value)
    assert hermarium.said(session) == ["One", "Two"]
