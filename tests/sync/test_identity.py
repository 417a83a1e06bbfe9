"""A bot is known by its sessions, wherever its home is."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import eventually
from tests.support.homes import chatter


@pytest.fixture
def bot(profile):
    def make(name, said):
        hermes = profile(name)
        hermes.turn(hermes.session(id=said.replace(" ", "-")), said, "Yes.")
        hermes.close()
        return hermes.home

    return make


def histories(hermarium):
    names = (Path(bot["home"]).name for bot in hermarium.json("bots"))
    return {name: [each["text"] for each in hermarium.json("export", name)["messages"]] for name in names}


def test_a_renamed_profile_keeps_its_history_when_a_new_one_takes_its_name(bot, hermarium):
    home = bot("alpha", "old words")
    hermarium.run("sync")
    home.rename(home.with_name("gamma"))
    bot("alpha", "new words")
    assert histories(hermarium) == {"gamma": ["old words", "Yes."], "alpha": ["new words", "Yes."]}


def test_two_profiles_that_swap_names_keep_their_histories_apart(bot, hermarium):
    alpha, beta = bot("alpha", "first words"), bot("beta", "second words")
    hermarium.run("sync")
    aside = alpha.rename(alpha.with_name("ASIDE"))
    beta.rename(alpha)
    aside.rename(beta)
    assert histories(hermarium) == {"beta": ["first words", "Yes."], "alpha": ["second words", "Yes."]}


def test_a_running_server_finds_an_edit_early_in_a_long_session(hermes, hermarium):
    with hermes.database:
        chatter(hermes, hermes.session(), 1100)
    hermarium.run("sync")
    with hermarium.serving() as client:
        hermes.database.execute("UPDATE messages SET content = 'quetzal' WHERE id = 3")
        eventually(lambda: client.get("/api/search", params={"q": "quetzal"}).json())


def test_a_copied_profile_is_a_new_bot_and_what_both_have_counts_once(profile, hermarium):
    alpha = profile("alpha")
    alpha.turn(session := alpha.session(input_tokens=1000, estimated_cost_usd=5), "Hello", "Hi.")
    hermarium.run("sync")
    alpha.close()
    shutil.copytree(alpha.home, alpha.home.with_name("beta"))
    assert hermarium.json("usage", "--since", "2026-06-01")["totals"]["cost"] == 5

    beta = profile("beta")
    beta.now += 86_400
    beta.turn(session, "And on", "Yes.")
    beta.update(session, input_tokens=1400, estimated_cost_usd=7)
    assert hermarium.json("usage", "--since", "2026-06-01")["totals"]["cost"] == pytest.approx(7)
    assert [bot["messages"] for bot in hermarium.json("bots")] == [2, 4]
