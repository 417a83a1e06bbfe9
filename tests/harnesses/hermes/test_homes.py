import json
import subprocess

import pytest

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support import JUNE_22


def ids(hermarium):
    return [bot["id"] for bot in hermarium.json("bots")]


def test_the_root_and_named_profiles_are_bots_with_their_models(profile, hermarium, home):
    profile(model="big", provider="openrouter")
    profile("central-mensageiros")
    profile(".deleted")
    (home / ".hermes/profiles/fresh").mkdir()
    (home / ".hermes/profiles/fresh/config.yaml").write_bytes(b"\xef\xbb\xbfmodel: small\r\n")
    assert [(bot["id"], bot["name"], bot["model"], bot["provider"]) for bot in hermarium.json("bots")] == [
        ("b-central-mensageiros", "Central Mensageiros", "made-up-model", "custom"),
        ("b-default", "Default", "big", "openrouter"),
        ("b-fresh", "Fresh", "small", None),
    ]


def test_a_windows_home_is_found_in_local_app_data(hermarium, tmp_path, monkeypatch):
    for folder in ("hermes", "hermes/profiles/piccolo"):
        SyntheticHome(tmp_path / "Local" / folder, JUNE_22).close()
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "Local"))
    assert ids(hermarium) == ["b-default", "b-piccolo"]


@pytest.mark.parametrize(
    ("variable", "path", "found"),
    [
        ("HERMES_HOME", "profiles/piccolo", ["b-default", "b-piccolo"]),
        ("STATE_DB", "profiles/piccolo/state.db", ["b-piccolo"]),
    ],
)
def test_the_environment_chooses_the_home(profile, hermarium, monkeypatch, variable, path, found):
    root, _ = profile(), profile("piccolo")
    monkeypatch.setenv(variable, str(root.home / path))
    assert ids(hermarium) == found


def test_with_no_hermes_the_places_tried_are_listed(hermarium, home, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(home / "Local"))
    result = hermarium.run("bots", "--json", status=1)
    assert json.loads(result.stdout) == []
    assert all(
        part in result.stderr for part in (str(home / ".hermes"), str(home / "Local" / "hermes"), "hermarium demo")
    )


def test_with_no_hermes_the_server_prints_the_places_tried(hermarium, home):
    with hermarium.start("serve", "--no-browser", "--port", 0, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert f"Looked in {home / '.hermes'}" in server.stderr.readline()
        finally:
            server.terminate()


def test_a_name_changes_the_id_an_old_id_still_works_and_a_clash_gets_a_suffix(profile, hermarium):
    profile(), profile("piccolo")
    assert ids(hermarium) == ["b-default", "b-piccolo"]
    hermarium.configure(bots={"default": {"name": "Skander"}})
    assert ids(hermarium) == ["b-piccolo", "b-skander"]
    hermarium.configure(bots={"default": {"name": "Piccolo"}})
    assert [bot["id"] for bot in hermarium.json("bots", "--bot", "b-skander")] == ["b-piccolo-2"]


def test_a_broken_config_is_named_without_quoting_it_and_history_still_imports(hermes, hermarium):
    hermes.turn(hermes.session(), "Hello", "Hi.")
    (hermes.home / "config.yaml").write_text("model:\n  api_key: 'dummy-value\n\tx: [", encoding="utf-8")
    report = hermarium.json("sync", status=1)
    assert report["messages"] == 2
    assert "config.yaml, line" in report["errors"][0]["message"]
    assert "dummy-value" not in str(report)
