import os

import pytest

from tests.support.mcp_client import agent_of
from tests.support.scripted_serve import TOKEN, ScriptedServe


def test_a_credential_is_stored_privately_and_never_printed(hermarium, scripted):
    [listed] = hermarium.json("connect")
    assert (listed["name"], listed["ok"]) == ("vps", True) and TOKEN not in str(listed)
    holders = [path for path in hermarium.folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert [path.name for path in holders] == ["connections.json"]
    assert os.name != "posix" or not any(path.stat().st_mode & 0o077 for path in (*holders, holders[0].parent))


def test_a_token_is_taken_as_editors_save_it(hermarium, scripted):
    assert hermarium.json("connect", f"{scripted.url}/", "--token-stdin", stdin=f"\ufeff{TOKEN}\r\n".encode())["ok"]


@pytest.mark.parametrize(
    ("options", "stdin", "status", "cause"),
    [
        (["--token-stdin"], "wrong", 1, "refuses the token"),
        (["--token-stdin"], "\n", 2, "empty"),
        (["--token-stdin"], "two\nlines", 2, "not a token"),
        (["--token-stdin"], TOKEN.encode("utf-16"), 2, "not UTF-8"),
        (["--username", "ada", "--password-stdin"], "secret", 1, "takes a token"),
        ([], "", 2, "--token-stdin"),
        (["--local"], "", 2, "one of"),
    ],
)
def test_a_failed_sign_in_names_its_cause_and_keeps_the_old_one(hermarium, scripted, options, stdin, status, cause):
    assert cause in hermarium.run("connect", scripted.url, "--name", "vps", *options, stdin=stdin, status=status).stderr
    assert hermarium.json("connect")[0]["ok"]


def test_plain_http_to_another_machine_is_refused_before_any_request(hermarium, monkeypatch):
    monkeypatch.setattr("httpx2.Client.send", lambda *_, **__: pytest.fail("a request was made"))
    for options in (["--token-stdin"], ["--username", "ada", "--password-stdin"], []):
        refused = hermarium.run("connect", "http://vps.invalid:9119", *options, stdin="secret", status=1)
        assert "never sent over plain HTTP" in refused.stderr


def test_a_server_with_only_browser_sign_in_is_sent_to_a_tunnel(hermarium, scripted):
    scripted.status |= {"auth_required": True, "auth_providers": ["nous"]}
    assert "SSH tunnel" in hermarium.run("connect", scripted.url, "--token-stdin", stdin=TOKEN, status=1).stderr


def test_a_proxy_variable_never_carries_a_loopback_credential(hermarium, scripted):
    with ScriptedServe() as proxy:
        variables = {"http_proxy": proxy.url, "all_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        with agent_of(hermarium, **variables) as agent:
            assert agent.send("Hello")["status"] == "replied"


def test_two_connections_are_both_read_and_a_send_never_guesses_between_them(hermarium, scripted):
    with ScriptedServe() as other:
        hermarium.run("connect", other.url, "--token-stdin", "--name", "home", stdin=TOKEN)
        with agent_of(hermarium) as agent:
            assert "vps, home. Add `--connection NAME`" in agent.error("send", text="Hi")
        with agent_of(hermarium, "--connection", "home") as agent:
            sent = agent.send("Hello")["conversation"]
        with agent_of(hermarium) as agent:
            assert agent.text("conversations").count("Signed in.") == 2
            for read in (agent.text("read"), agent.text("read", conversation=sent)):
                assert read.startswith("Connection: home.") and "You said: Hello" in read
    assert (len(scripted.sessions), len(other.sessions)) == (0, 1)
    assert [each["ok"] for each in hermarium.json("connect", status=1)] == [True, False]
    hermarium.run("connect", "--remove", other.url)
    assert [each["name"] for each in hermarium.json("connect")] == ["vps"]


def test_damaged_connections_are_an_error_until_a_new_sign_in_keeps_them_aside(hermarium, scripted):
    (path := hermarium.folder / "bridge" / "connections.json").write_text("{", encoding="utf-8")
    assert "is damaged" in hermarium.run("connect", status=1).stderr
    hermarium.run("connect", scripted.url, "--token-stdin", stdin=TOKEN)
    assert len(list(path.parent.glob("connections.damaged-*"))) == 1


def test_a_local_connection_needs_hermes_and_the_profile(hermarium, hermes, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "It has: default" in hermarium.run("connect", "--local", "--profile", "nobody", status=1).stderr
    assert "no `hermes` on PATH" in hermarium.run("connect", "--local", status=1).stderr
    assert hermarium.json("connect") == []
