"""What every command promises."""

import json
import re
import shlex
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from hermarium.cli import main
from hermarium.settings import Section

DOCS = "\n".join(path.read_text(encoding="utf-8") for path in Path(__file__).parents[2].glob("docs/*.md"))


def walk(command, *path):
    yield path, command
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from walk(command.get_command(context, name), *path, name)


def test_every_command_has_help_with_an_example_and_is_in_the_manual(hermarium):
    for path, _ in walk(main):
        example = re.search(r"Example: .*?hermarium (.*)", hermarium.run(*path, "--help").stdout)
        assert example and shlex.split(example[1].partition("'")[0].partition('"')[0])[: len(path)] == list(path), path
        assert not path or f"hermarium {' '.join(path)}" in DOCS, path


def test_every_setting_is_in_the_manual():
    def sections(base):
        return [each for child in base.__subclasses__() for each in (child, *sections(child))]

    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    keys = {key for section in sections(Section) for key in section.__struct_fields__}
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["nonsense"], 2),
        (["show"], 2),
        (["search", "a", "--limit", "0"], 2),
        (["show", "none"], 1),
        (["bots", "--bot", "none"], 1),
    ],
)
def test_a_wrong_call_exits_with_2_and_a_failure_with_1(hermes, hermarium, arguments, status):
    assert hermarium.run(*arguments, status=status).stderr


def test_an_id_that_two_bots_have_is_settled_by_the_bot(profile, hermarium):
    for name in ("one", "two"):
        home = profile(name)
        home.turn(home.session(id="same"), name, "Yes.")
    assert "same of b-one" in json.loads(hermarium.run("show", "same", "--json", status=2).stdout)["error"]
    assert hermarium.said("sa", "--bot", "two") == ["two", "Yes."]


def test_a_transcript_cannot_drive_the_terminal(hermes, hermarium):
    hostile = "word \x1b]0;title\x07 \x9b2J \u202e [bold]\r"
    session = hermes.session(title=hostile)
    hermes.turn(session, hostile, hostile, [(hostile, {"a": hostile}, hostile)])
    for command in (["sessions"], ["show", session], ["search", "word"], ["usage"], ["trace", session]):
        assert not re.search("[\x1b\x07\x9b\u202e\r]", hermarium.run(*command).stdout), command
    assert "[bold]" in hermarium.run("sessions").stdout


def test_the_default_list_is_recent_chats_with_cron_a_flag_away(hermes, hermarium):
    with hermes.database:
        for source in ["cli"] * 60 + ["cron"] * 100:
            hermes.turn(hermes.session(source), "Hello", "Hi.")
    assert [session["channel"] for session in hermarium.json("sessions")] == ["cli"] * 50
    assert len(hermarium.json("sessions", "--all")) == 160


def test_a_shell_can_complete_commands(hermarium):
    assert "_HERMARIUM_COMPLETE=zsh_complete" in hermarium.run("completion", "zsh").stdout
    asked = {"_HERMARIUM_COMPLETE": "bash_complete", "COMP_WORDS": "hermarium sec", "COMP_CWORD": "1"}
    assert CliRunner().invoke(main, env=asked, prog_name="hermarium").stdout == "plain,secrets\n"
