import re

import pytest

from tests.support.agents import Aider

IMITATION = "#### Fixed\n\n> A quote\n\n```\n# aider chat started at 2020-01-01 00:00:00\n```"


def test_a_reply_may_imitate_the_markers_even_once_spaces_are_trimmed(enable, hermarium):
    aider = enable(Aider)
    aider.turn(session := aider.start(), "Write notes", f"Notes:\n\n{IMITATION}")
    aider.turn(session, "Thanks", "Welcome")
    expected = ["Write notes", f"Notes:\n\n{IMITATION}", "Thanks", "Welcome"]
    assert hermarium.said(session) == expected
    aider.paths[session].write_text(re.sub(" +\n", "\n", aider.paths[session].read_text()))
    assert hermarium.said(session) == expected
    assert len(hermarium.json("sessions", "--all")) == 1


def test_commands_reasoning_and_keys_are_told_apart(enable, hermarium):
    aider = enable(Aider)
    session = aider.start(launch="aider --api-key acme=hunter2")
    aider.write(session, "\n#### /ask Why?  \n")
    aider.turn(session, "Why?", "<thinking-content-ab12>\n\nHmm.\n\n</thinking-content-ab12>\n\nBecause.")
    assert hermarium.said(session) == ["Why?", "Because."]
    assert hermarium.json("show", session)["messages"][-1]["reasoning"] == "Hmm."
    assert "hunter2" not in hermarium.run("show", session, "--json").stdout
    assert "hunter2" not in hermarium.run("discover", "--inspect", "aider").stdout


def test_launches_in_the_same_second_stay_apart(enable, hermarium):
    aider = enable(Aider)
    for project in (1, 0):
        aider.now -= 2 * len(aider.paths)
        aider.turn(session := aider.start(project), f"In {project}", "Yes")
        hermarium.run("sync")
    assert (hermarium.said(session), hermarium.said(f"{session}~2")) == (["In 1", "Yes"], ["In 0", "Yes"])


def test_a_change_of_time_zone_doubles_nothing(enable, hermarium):
    aider = enable(Aider)
    aider.turn(session := aider.start(), "One", "Two")
    hermarium.run("sync")
    hermarium.configure(sources=aider.settings, timezone="Asia/Tokyo")
    aider.turn(session, "Three", "Four")
    assert hermarium.said(session) == ["One", "Two", "Three", "Four"]


def test_a_history_file_moved_by_aiders_settings_is_found(enable, hermarium):
    aider = enable(Aider)
    aider.turn(session := aider.start(), "One", "Two")
    moved = aider.paths[session].rename(aider.paths[session].with_name("chat.md"))
    moved.with_name(".aider.conf.yml").write_text("chat-history-file: chat.md")
    assert hermarium.said(session) == ["One", "Two"]


def test_half_a_reasoning_tag_waits(enable, hermarium):
    aider = enable(Aider)
    aider.write(session := aider.start(), "\n#### Why?  \n\n<thinking-con")
    hermarium.run("sync")
    aider.write(session, "tent-ab12>\n\nHmm.\n\n</thinking-content-ab12>\n\nBecause.\n")
    assert hermarium.said(session) == ["Why?", "Because."]


@pytest.mark.parametrize(
    "style", [lambda line: line.replace(" ", "\xa0"), "\x1b[32m{}\x1b[0m".format], ids=["no-break spaces", "colours"]
)
def test_styled_markers_read_as_plain_ones(style, enable, hermarium):
    aider = enable(Aider)
    aider.turn(session := aider.start(), "Why is it so?", "It just is.")
    path = aider.paths[session]
    path.write_text(re.sub("(?m)^[#>].*", lambda line: style(line[0]), path.read_text()), encoding="utf-8")
    assert hermarium.said(session) == ["Why is it so?", "It just is."]
    usage = hermarium.json("usage", "--since", "2026-06-01", "--until", "2026-06-30")
    assert {model: each["tokens"] for model, each in usage["by_model"].items()} == {"mock-1": 1050}


def test_what_was_said_keeps_its_no_break_spaces_and_colours(enable, hermarium):
    aider, said = enable(Aider), ["Pourquoi\xa0?", "Voici\xa0:\n\n> \x1b[31mErreur\xa0!\x1b[0m"]
    aider.turn(session := aider.start(), *said)
    assert hermarium.said(session) == said
