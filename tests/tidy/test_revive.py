import time

import pytest

from tests.tidy.homes import listed, session, tables, text_of


@pytest.fixture
def pruned(newer, hermarium):
    """A group's chat with a compression, an undone turn and a cost, which Hermes has since pruned."""
    made = newer.session("telegram", chat=("-7", "Team"), title="Lease", input_tokens=900, estimated_cost_usd=2.5)
    for number in range(5):
        newer.turn(made, f"[Ana] point {number}", "Noted.", [("terminal", {"command": "ls"}, f"file{number}")])
    newer.compress(made, "Five points.")
    newer.turn(made, "[Rui] shred the lease", "Shredded.")
    newer.undo(made)
    newer.end(made, "idle")
    newer.database.execute("DELETE FROM gateway_routing")
    newer.rows_before, newer.shown_before = newer.select("messages", "true"), hermarium.json("show", made)
    newer.prune(made)
    return made


def test_a_pruned_chat_comes_back_as_it_was_and_counts_once(newer, hermarium, pruned):
    gone, bots, usage = tables(newer.home), hermarium.json("bots"), hermarium.json("usage", "--since", "2026-06-01")
    assert "hermarium revive" in hermarium.run("show", pruned).stdout
    assert hermarium.json("revive", pruned)["bundle"] is None and tables(newer.home) == gone
    done = hermarium.json("revive", pruned, "--apply")
    assert (done["session"], done["resume"]) == (pruned, f"hermes -r {pruned}")
    [record] = newer.select("sessions", "true")
    assert (record["source"], record["ended_at"], record["session_key"]) == ("import", None, None)
    assert newer.select("messages", "true") == newer.rows_before
    assert hermarium.json("show", pruned) == newer.shown_before and hermarium.json("bots") == bots
    assert hermarium.json("usage", "--since", "2026-06-01") == usage and len(hermarium.json("search", "file3")) == 1
    assert hermarium.json("revive", pruned, "--apply")["was_gone"] is False
    hermarium.run("restore", done["bundle"])
    assert tables(newer.home) == gone and hermarium.json("show", pruned)["gone"]


def test_a_revived_session_that_was_continued_is_kept_by_the_undo(newer, hermarium, pruned):
    done = hermarium.json("revive", pruned, "--apply")
    newer.now = time.time()
    newer.turn(pruned, "and now?", "Sign it.")
    assert "continued" in hermarium.json("restore", done["bundle"])["notes"][0] and listed(newer) == [pruned]


@pytest.mark.parametrize("obstacle", ["retired id", "taken row ids", "taken title"])
def test_it_counts_once_even_where_it_cannot_be_as_it_was(newer, hermarium, pruned, obstacle):
    if obstacle == "retired id":
        newer.insert("state_meta", {"key": f"gateway.retired_session.v1.{pruned}"})
    else:
        other = session(newer, title="Lease" if obstacle == "taken title" else None)
        newer.row(other, "user", "hello", id=1 if obstacle == "taken row ids" else None)
    count = hermarium.json("bots")[0]["messages"]
    done = hermarium.json("revive", pruned, "--apply")
    assert (done["session"] != pruned) == (obstacle == "retired id") and "point 4" in text_of(newer, done["session"])
    assert hermarium.json("bots")[0]["messages"] == count


def test_what_was_forgotten_stays_out(newer, hermarium, pruned):
    [message] = [each for each in newer.shown_before["messages"] if each["text"] == "point 4"]
    hermarium.run("forget", "--message", message["id"], "--confirm")
    hermarium.run("revive", pruned, "--apply")
    assert "point 4" not in str(newer.select("messages", "true")) and "point 0" in text_of(newer, pruned)
