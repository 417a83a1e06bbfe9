import codecs

import pytest

from hermarium.settings.loading import read_yaml
from hermarium.trace.capture import first_run_notice
from tests.support.commands import Hermarium, bearer
from tests.support.mock_host import MockHost

CONFIG = """\
# My bot
model:   {default: "made-up"}   # Odd spacing
empty: null

plugins:
    # Those that I trust
    enabled:
    - 'other'  # This one first

# The last word
zebra: ~
"""


def states(hermarium):
    return {each["bot"]: each["state"] for each in hermarium.json("capture", "status")}


@pytest.mark.parametrize("saved", [str.encode, lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()])
def test_install_adds_its_lines_and_uninstall_takes_them_out(hermes, hermarium, saved):
    config = hermes.home / "config.yaml"
    config.write_bytes(saved(CONFIG))
    for _ in range(2):
        assert "Restart Hermes" in hermarium.run("capture", "install").output
        added = CONFIG.replace("first\n", "first\n    - hermarium-capture\n") + "trace:\n  capture: true\n"
        assert config.read_bytes() == saved(added)
    hermarium.run("capture", "uninstall")
    assert config.read_bytes() == saved(CONFIG)
    assert list((hermes.home / "plugins").iterdir()) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment",
        "---\nmodel: x\n...\n",
        '{"model": "x", "plugins": {"enabled": ["other"]}}',
        "plugins:\ntrace:\n  capture: no\n  capture_honcho: true\nmodel: x",
        "plugins: {enabled: [], disabled: [hermarium-capture]}\n",
        "plugins:\n  enabled:\nsoul: |\n  # Not a comment\n",
    ],
)
def test_install_works_on_a_config_in_any_style(hermes, hermarium, text):
    config = hermes.home / "config.yaml"
    config.write_text(text, encoding="utf-8")
    others = {key: value for key, value in read_yaml(config).items() if key not in ("plugins", "trace")}
    hermarium.run("capture", "install")
    assert states(hermarium) == {"b-default": "waiting"}
    assert others.items() <= read_yaml(config).items()


@pytest.mark.parametrize("text", ["a: &list [x]\nplugins:\n  enabled: *list\n", "plugins: yes\n", "plugins: [\n"])
def test_a_config_that_cannot_be_edited_is_left_alone_and_other_profiles_go_on(hermes, profile, hermarium, text):
    (hermes.home / "config.yaml").write_text(text, encoding="utf-8")
    other = profile("piccolo")
    assert "config.yaml" in hermarium.run("capture", "install", status=1).stderr
    assert (hermes.home / "config.yaml").read_text(encoding="utf-8") == text
    assert read_yaml(other.home / "config.yaml")["trace"] == {"capture": True}


def test_status_says_whether_hermes_has_loaded_the_plugin_and_when_it_last_captured(hermes, hermarium):
    assert states(hermarium) == {"b-default": "not_installed"}
    hermarium.run("capture", "install")
    waiting = hermarium.run("capture", "status").output
    assert "Restart Hermes" in waiting
    assert "Last captured: never" in waiting
    with MockHost(hermes.home) as host:
        assert states(hermarium) == {"b-default": "on"}
        with host.at(hermes.now):
            host.call("s", {"messages": []})
    assert hermarium.json("capture", "status")[0]["last_captured"] == "2026-06-22T09:00:00Z"
    assert states(Hermarium(hermarium.folder.with_name("other"))) == {"b-default": "elsewhere"}


def test_a_bot_with_a_gateway_is_offered_capture_until_it_has_it(hermes, profile, hermarium, vault):
    hermes.turn(hermes.session(), "On the command line", "Yes")
    piccolo = profile("piccolo")
    piccolo.turn(piccolo.session("telegram", chat=("42", "Ada")), "On the phone", "Yes")
    assert "after a day (piccolo)" in first_run_notice(vault)
    hermarium.run("sync")
    reader = hermarium.json("token", "create", "reader", "--bot", "piccolo")["token"]
    with hermarium.app() as client:
        assert "after a day" not in client.get("/apps/bots/b-default").text
        for page in ("/apps/bots", "/apps/bots/b-piccolo"):
            assert "after a day" in client.get(page).text
        assert client.post("/apps/bots/b-piccolo/capture", headers=bearer(reader)).status_code == 403
        assert client.get("/api/capture", headers=bearer(reader)).status_code == 403
        assert "Restart Hermes" in client.post("/apps/bots/b-piccolo/capture").text
        assert "after a day" not in client.get("/apps/bots").text
    assert first_run_notice(vault) is None
