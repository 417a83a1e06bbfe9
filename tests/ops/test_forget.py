import shutil
import time
from pathlib import Path
from unittest import mock

import pytest

from hermarium.harnesses.hermes.synthetic_state import write_file
from hermarium.vault import OWNER, schema
from hermarium.vault.storage.texts import inflate
from tests.support.captured import Talk, host  # noqa: F401
from tests.support.commands import eventually
from tests.support.cron import tell
from tests.support.homes import PDF, chatter
from tests.tidy.homes import resends

SECRET = "quetzalcoatlus"


def traces(vault):
    """How often the word stands anywhere in the database, compressed or not."""
    with vault.read(OWNER) as view:
        values = [
            value for table in schema.metadata.tables.values() for row in view.all(table.select()) for value in row
        ]
        values += [inflate(row.compressed) for row in view.all(schema.blocks.select())]
    values += [path.read_bytes() for path in vault.folder.glob("blobs/*/*")]
    return repr(values).count(SECRET)


@pytest.fixture
def history(hermes):
    """The secret is in a message, its tool call and its file, and in copies of them."""
    session = hermes.session("telegram")
    hermes.turn(session, hermes.document("a.pdf", SECRET.encode()) + f"{SECRET} " * 40, "Read.")
    hermes.now += 86_400
    kept = chatter(hermes, session, 5, "long " * 60)
    hermes.compress(session, "Summary", head=2)
    child = hermes.branch(session)
    hermes.turn(child, hermes.document("b.pdf", PDF) + "On the branch", "Yes.")
    return session, child, kept


@pytest.mark.parametrize("what", ["message", "session", "before", "bot"])
def test_what_is_forgotten_leaves_no_trace_and_never_comes_back(each_engine, hermes, hermarium, vault, history, what):
    session, child, kept = history
    first = hermarium.json("show", session)["messages"][0]["id"]
    target = [f"--{what}", {"message": first, "session": session, "before": "2026-06-23", "bot": "default"}[what]]
    planned = hermarium.json("forget", *target)
    assert (planned["confirmed"], traces(vault) > 0) == (False, True)
    assert hermarium.json("forget", *target, "--confirm") == planned | {"confirmed": True}
    assert traces(vault) == 0

    hermes.compress(child, "Again", head=2)
    hermarium.run("sync", "--full")
    assert traces(vault) == 0
    assert hermarium.json("search", SECRET) == hermarium.json("check")["faults"] == []
    if what != "bot":
        assert hermarium.said(child) == ["On the branch", "Yes."]
        assert [file["size"] for file in hermarium.json("export", "default")["files"]] == [len(PDF)]
    if what in ("message", "before"):
        assert hermarium.said(session) == ["Read."] * (what == "message") + kept


def test_the_databases_own_file_keeps_nothing_either(hermes, hermarium):
    session = hermes.session(title=SECRET)
    hermes.turn(session, SECRET, "Yes.")
    hermarium.run("forget", "--session", session, "--confirm")
    assert not any(SECRET.encode() in path.read_bytes() for path in hermarium.folder.glob("vault.db*"))


def test_an_old_session_that_is_resumed_keeps_its_new_turns(hermes, hermarium):
    session = hermes.session(title="Old")
    hermes.turn(session, SECRET, "Yes.")
    hermarium.run("forget", "--before", "2026-06-23", "--confirm")
    hermarium.run("sync", "--full")
    assert hermarium.json("sessions") == []
    hermes.now += 86_400
    hermes.turn(session, "Back again", "Welcome.")
    assert hermarium.said(session) == ["Back again", "Welcome."]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--session", "a", "--message", "b"],
        ["--before", "2999-01-01"],
        ["--before", "2026-01-01", "--bot", ""],
        ["--session", " "],
    ],
)
def test_a_vague_or_endless_request_is_a_wrong_call(hermes, hermarium, arguments):
    hermarium.run("forget", *arguments, "--confirm", status=2)


def test_forgetting_a_merged_original_names_what_still_repeats_it_and_removes_its_digest(hermes, hermarium):
    original, _ = resends(hermes)
    [merge] = hermarium.json("compact", "--apply")
    done = hermarium.json("forget", "--session", original, "--confirm")
    assert done["still_in"] == [f"merged session {merge['merged']}", f"restore bundle {merge['bundle']}"]
    assert not Path(merge["digest"]).exists()


def test_a_session_is_named_by_its_whole_id(hermes, hermarium):
    for session in (hermes.session(id="chat-1"), hermes.session(id="chat-10")):
        hermes.turn(session, "Hello", "Hi.")
    assert "session chat-1 of b-default" in hermarium.run("forget", "--session", "chat-1", "--confirm").stdout
    hermarium.run("forget", "--session", "chat-1", "--confirm", status=1)
    assert hermarium.said("chat-10") == ["Hello", "Hi."]


@pytest.mark.parametrize("command", ["sync", "check"])
def test_the_next_run_finishes_a_forget_that_was_killed(hermes, hermarium, vault, history, command):
    with mock.patch("hermarium.ops.forget.sweep", side_effect=SystemExit(9)):
        hermarium.run("forget", "--bot", "default", "--confirm", status=9)
    (vault.folder / "blobs" / ".draft-of-a-killed-sync").write_text(SECRET)
    assert traces(vault) > 0
    hermarium.run(command)
    assert (traces(vault), list(vault.folder.glob("blobs/.draft-*"))) == (0, [])


def test_the_next_run_clears_a_backup_that_was_killed(hermes, hermarium, history, tmp_path):
    for number in range(300):
        hermes.cache("documents", f"{number}.txt", b"%d" % number)
    hermarium.run("sync")
    with hermarium.start("backup", tmp_path / "backups" / "june") as process:
        eventually(lambda: list(tmp_path.glob("backups/.june-*/vault/vault.db")))
        process.kill()
    hermarium.run("sync")
    assert list(tmp_path.glob("backups/.*")) == []


def test_a_forgotten_bot_stays_so_under_another_name_and_its_old_name_is_free(profile, hermarium, vault):
    alpha = profile("alpha")
    alpha.turn(alpha.session(), SECRET, "Yes.")
    hermarium.run("forget", "--bot", "alpha", "--confirm")
    alpha.close()
    alpha.home.rename(alpha.home.with_name("gamma"))
    hermarium.run("sync")
    assert (hermarium.json("bots"), traces(vault)) == ([], 0)

    shutil.rmtree(alpha.home.with_name("gamma"))
    new = profile("gamma")
    new.turn(session := new.session(id="another"), "A new bot", "Hello.")
    assert hermarium.said(session, "--bot", "gamma") == ["A new bot", "Hello."]


@pytest.mark.parametrize("seen_before_its_row", [False, True])
def test_a_file_sent_later_to_a_forgotten_session_is_not_kept(hermes, hermarium, vault, seen_before_its_row):
    hermes.now = time.time()
    hermes.turn(session := hermes.session("telegram"), "Hello", "Hi.")
    hermarium.run("forget", "--session", session, "--confirm")
    document = hermes.document("a.pdf", SECRET.encode())
    if seen_before_its_row:
        hermarium.run("sync")
    hermes.turn(session, document, "Read.")
    hermarium.run("sync")
    assert traces(vault) == 0


def test_a_forgotten_message_leaves_the_title_and_the_replies_that_quote_it(hermes, hermarium, vault):
    session, said = hermes.session("telegram", title=f"About {SECRET}"), f"The door code is {SECRET}, tell nobody"
    hermes.turn(session, said, "Noted.")
    hermes.turn(session, f'[Replying to: "{said}"]\n\nAre you sure?', "Yes.")
    hermarium.run("forget", "--message", hermarium.json("show", session)["messages"][0]["id"], "--confirm")
    assert traces(vault) == 0

    hermes.turn(session, f'[Replying to: "{said}"]\n\nReally?', "Really.")
    hermes.compress(session, "Summary", head=2, tail=4)
    hermarium.run("sync", "--full")
    assert (traces(vault), hermarium.json("check")["faults"]) == (0, [])
    assert hermarium.said(session) == ["Noted.", "Are you sure?", "Yes.", "Really?", "Really."]
    hermes.update(session, title="The door")
    assert hermarium.json("show", session)["title"] == "The door"


def test_another_message_that_repeats_the_words_is_named(hermes, hermarium):
    hermes.turn(session := hermes.session(), f"Remember {SECRET}", f"You said: Remember {SECRET}")
    asked, answered = hermarium.json("show", session)["messages"]
    assert hermarium.json("forget", "--message", asked["id"], "--confirm")["still_in"] == [f"message {answered['id']}"]


def test_forget_names_the_memory_that_still_has_the_words_until_the_file_is_edited(hermes, hermarium, vault):
    tell(hermes, session := hermes.session(), "note our code, please", action="add", content=f"Door code {SECRET}")
    asked, saved, _ = hermarium.json("show", session)["messages"]
    told = hermarium.run("forget", "--message", asked["id"], "--confirm").stdout
    assert f"also in message {saved['id']}" in told
    assert "MEMORY.md of b-default still holds" in told
    assert hermarium.json("forget", "--message", saved["id"], "--confirm")["remembered_in"] == [
        "MEMORY.md of b-default"
    ]
    write_file(hermes, "MEMORY.md", "Likes tea")
    hermarium.run("sync")
    assert traces(vault) == 0
    assert SECRET.encode() not in b"".join(path.read_bytes() for path in vault.folder.glob("vault.db*"))
    hermarium.run("sync", "--full")
    assert traces(vault) == 0


def test_forgotten_memory_leaves_the_prompts_of_other_sessions(each_engine, hermes, hermarium, vault, host):  # noqa: F811
    notes, rule = f"Door code {SECRET}\n§\nLikes tea", "═" * 46
    heading = f"{rule}\nMEMORY (your personal notes) [1% — {len(notes)}/2,200 chars]\n{rule}"
    prompt = f"{'Be brief. ' * 20}\n{heading}\n{notes}\n\nEnd"
    tell(hermes, first := hermes.session(), "note our code, please", action="add", content=f"Door code {SECRET}")
    tell(hermes, hermes.session(), "I like tea", action="add", content="Likes tea")

    def chat():
        (talk := Talk(hermes, host, prompt)).say("hello")
        talk.answer("hi")
        hermarium.run("sync")
        return talk.session

    earlier = chat()
    hermarium.run("forget", "--session", first, "--confirm")
    later = chat()
    assert {each["text"]: each["current"] for each in hermarium.json("memory")} == dict.fromkeys(
        notes.split("\n§\n"), True
    )
    write_file(hermes, "MEMORY.md", "Likes tea")
    hermarium.run("sync", "--full")
    assert hermarium.json("sync", "--full")["sessions"] == traces(vault) == 0
    assert [each["text"] for each in hermarium.json("memory")] == ["Likes tea"]
    for session in (earlier, later):
        assert "Likes tea" in hermarium.run("trace", session, "--call", 1, "--request").stdout
    hermarium.run("check")


def test_words_that_reached_memory_with_no_known_cause_are_forgotten_too(hermes, hermarium, vault):
    hermes.turn(session := hermes.session(), f"The code is {SECRET}", "Fine.")
    write_file(hermes, "USER.md", f"Likes tea\n§\nSaid: The code is {SECRET}")
    asked, _ = hermarium.json("show", session)["messages"]
    assert hermarium.json("forget", "--message", asked["id"], "--confirm")["remembered_in"] == ["USER.md of b-default"]
    write_file(hermes, "USER.md", "Likes tea")
    hermarium.run("sync")
    assert traces(vault) == 0


@pytest.mark.parametrize("said", [SECRET, f'The code is "{SECRET}".\n' * 40])
def test_captured_calls_stay_without_the_forgotten_words(hermes, hermarium, vault, host, said):  # noqa: F811
    talk = Talk(hermes, host)
    talk.say(said)
    talk.answer("Noted.")
    hermarium.run("forget", "--message", hermarium.json("show", talk.session)["messages"][0]["id"], "--confirm")
    talk.system = "You are a librarian."
    talk.messages.insert(0, {"role": "user", "content": "A new start of the chain"})
    talk.say("And now?")
    talk.answer("Nothing.")
    hermarium.run("sync")
    assert traces(vault) == 0
    assert [call["fidelity"] for turn in hermarium.json("trace", talk.session)["turns"] for call in turn["calls"]] == [
        "exact"
    ] * 2
    sent = hermarium.json("trace", talk.session, "--call", 2, "--request")["messages"]
    assert [each["content"].strip() for each in sent[2:]] == ["[forgotten]", "Noted.", "And now?"]
