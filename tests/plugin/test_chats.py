import hashlib
import os
import shutil
import subprocess
import sys
import time
from unittest import mock

import pytest

from hermarium.harnesses.hermes.spool import SpoolReader

ORDERS = pytest.mark.parametrize("captured_first", [False, True])


@pytest.fixture
def chat(hermes, host):
    host.gateway.session = hermes.session("telegram", chat=("42", "Ada"))
    return host.gateway.session


def said(hermarium, session):
    return [(each["role"], each["text"]) for each in hermarium.json("show", session)["messages"]]


def files(hermarium, session):
    messages = hermarium.json("show", session)["messages"]
    return [(file["name"], file["direction"], file["sha256"]) for each in messages for file in each["files"]]


def digest(data):
    return hashlib.sha256(data).hexdigest()


@ORDERS
def test_each_message_and_file_appears_once_whichever_arrives_first(
    hermes, host, chat, hermarium, home, captured_first
):
    gateway, now, report = host.gateway, hermes.now, home / "report.pdf"
    note = hermes.document("lease.pdf", b"the lease")
    report.write_bytes(b"the report")
    gateway.receive(now + 2, "Read this", *hermes.home.glob("cache/documents/*"))
    gateway.deliver(now + 4, "send", "Here it is, Ada.")
    gateway.deliver(now + 5, "send_document", report)
    gateway.receive(now + 10, "/status")
    gateway.deliver(now + 11, "send", "All is well")
    shutil.rmtree(hermes.home / "cache")
    report.unlink()
    expected_files = [("lease.pdf", "inbound", digest(b"the lease")), ("report.pdf", "outbound", digest(b"the report"))]
    if captured_first:
        assert files(hermarium, chat) == expected_files
    reply = f"Here it is,\nMEDIA:{report}\nAda."
    hermes.row(chat, "user", note + "Read this")
    hermes.row(chat, "assistant", reply)

    assert said(hermarium, chat) == [
        ("human", "Read this"),
        ("bot", "Here it is,\n\nAda."),
        ("human", "/status"),
        ("notice", "All is well"),
    ]
    assert files(hermarium, chat) == expected_files
    [bot] = hermarium.json("bots")
    assert (bot["messages"], bot["files"]) == (3, 2)
    assert len(hermarium.json("search", "Read this")) == 1
    hermarium.run("sync", "--full")
    assert files(hermarium, chat) == expected_files


@ORDERS
def test_a_repeated_word_that_hermes_stored_once_is_still_there_twice(hermes, host, chat, hermarium, captured_first):
    host.gateway.receive(hermes.now + 2, "ok")
    host.gateway.receive(hermes.now + 3, "ok")
    if captured_first:
        hermarium.run("sync")
    hermes.row(chat, "user", "ok")
    assert said(hermarium, chat) == [("human", "ok")] * 2
    hermes.row(chat, "assistant", "Fine")
    assert said(hermarium, chat) == [("human", "ok"), ("human", "ok"), ("bot", "Fine")]


@ORDERS
def test_a_word_repeated_within_seconds_is_paired_in_order(hermes, host, chat, hermarium, captured_first):
    host.gateway.receive(hermes.now + 3.1, "ok")
    host.gateway.receive(hermes.now + 4.5, "ok")
    if captured_first:
        hermarium.run("sync")
    hermes.row(chat, "user", "ok")
    hermes.row(chat, "user", "ok")
    assert said(hermarium, chat) == [("human", "ok")] * 2


@ORDERS
def test_messages_that_waited_for_a_turn_and_were_joined_appear_once(hermes, host, chat, hermarium, captured_first):
    host.gateway.receive(hermes.now + 2, "First thought")
    host.gateway.receive(hermes.now + 3, "Second thought")
    if captured_first:
        hermarium.run("sync")
    hermes.row(chat, "user", "First thought\nSecond thought", after=600)
    assert said(hermarium, chat) == [("human", "First thought\nSecond thought")]


def test_an_edit_replaces_the_text_and_a_streamed_reply_gives_way_to_its_row(hermes, host, chat, hermarium):
    gateway, now = host.gateway, hermes.now
    progress, reply = gateway.deliver(now + 1, "send", "Step 1"), gateway.deliver(now + 2, "send", "The ans ▉")
    hermarium.run("sync")
    gateway.deliver(now + 3, "edit_message", progress, "Step 2")
    gateway.deliver(now + 4, "edit_message", reply, "The answer is no.")
    hermes.row(chat, "assistant", "The answer is no.", after=4)
    assert said(hermarium, chat) == [("notice", "Step 2"), ("bot", "The answer is no.")]


def test_a_notice_that_shares_words_with_a_reply_is_kept(hermes, host, chat, hermarium):
    hermes.row(chat, "assistant", "No")
    host.gateway.deliver(hermes.now + 5, "send", "Agent running: No")
    assert said(hermarium, chat) == [("bot", "No"), ("notice", "Agent running: No")]


def test_nothing_of_a_strangers_chat_is_recorded(hermes, host, chat, hermarium):
    host.gateway.receive(hermes.now, "Let me in", chat="7")
    host.gateway.deliver(hermes.now, "send", "Your pairing code is 1234", chat="7")
    assert SpoolReader(hermarium.folder, hermes.home).pending() == []


def test_a_chat_that_hermes_never_stored_gets_a_session_that_stays(hermes, host, hermarium):
    host.gateway.receive(hermes.now, "/help")
    [session] = hermarium.json("sessions")
    hermes.turn(hermes.session(), "Something else", "Yes")
    shown = hermarium.json("show", session["id"])
    assert (shown["channel"], shown["gone"], shown["messages"][0]["text"]) == ("telegram", False, "/help")


def test_private_files_are_not_copied(hermes, host, chat, hermarium, home):
    secrets = [hermes.home / "auth.json", home / ".ssh" / "key", home / ".netrc"]
    for path in secrets:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"a dummy secret")
    link = hermes.cache("documents", "placeholder", b"").with_name("link.txt")
    link.symlink_to(secrets[0])
    link.with_name("placeholder").unlink()
    for path in [*secrets, link, home]:
        host.gateway.deliver(hermes.now, "send_document", path)
    assert [sha256 for *_, sha256 in files(hermarium, chat)] == [None] * 5
    assert not any(b"a dummy secret" in path.read_bytes() for path in hermarium.folder.rglob("*") if path.is_file())


@pytest.mark.skipif(os.name != "posix", reason="Only POSIX drops a process's locks when it closes a file.")
def test_the_host_keeps_its_database_locks(hermes, host, chat, home):
    database, alias = hermes.home / "state.db", home / "innocent.pdf"
    alias.hardlink_to(database)
    host.call(chat, {"messages": []})
    for path in (database, alias):
        host.gateway.deliver(hermes.now, "send_document", path)
    lock = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    assert b"BlockingIOError" in subprocess.run([sys.executable, "-c", lock, database], capture_output=True).stderr


def test_a_gateway_that_has_changed_still_delivers(hermes, host, chat, hermarium):
    host.gateway.receive(hermes.now, "Hello")
    host.gateway._is_user_authorized = host.gateway.adapter.platform = None
    host.gateway.receive(hermes.now + 1, "Still there?")
    assert host.gateway.deliver(hermes.now + 2, "send", "Yes")
    assert said(hermarium, chat) == [("human", "Hello")]


def test_what_was_forgotten_does_not_come_back_from_the_spool(hermes, host, chat, hermarium, home):
    hermes.turn(chat, "Hello", "Hi")
    hermarium.run("forget", "--session", chat, "--confirm")
    (home / "note.txt").write_bytes(b"a late note")
    host.gateway.receive(hermes.now, "Send a late note")
    host.gateway.deliver(hermes.now, "send_document", home / "note.txt")
    host.call(chat, {"messages": [{"role": "user", "content": "a late note"}]})
    assert hermarium.json("sessions") == []
    assert not any(b"a late note" in path.read_bytes() for path in hermarium.folder.rglob("*") if path.is_file())


def test_a_part_that_fails_is_reported_although_calls_are_still_captured(hermes, host, hermarium, chat):
    with mock.patch.object(host.gateway, "_is_user_authorized", side_effect=AttributeError):
        host.gateway.receive(time.time(), "Hello again")
    host.call(chat, {"model": "any", "messages": []})
    assert "AttributeError in _received" in hermarium.json("capture", "status", status=1)[0]["trouble"]
    assert "fails on this Hermes" in hermarium.run("doctor", status=1).stdout


@pytest.mark.parametrize("older_rule", ["pairs anything", "pairs nothing"])
def test_a_rebuild_mends_what_an_older_rule_paired_wrongly(hermes, host, chat, hermarium, older_rule):
    host.gateway.receive(hermes.now + 2, "Hello")
    host.gateway.receive(hermes.now + 3, "/status")
    hermes.row(chat, "user", "Hello")

    def twin(_merge, _seen, _files, stored):
        return stored[0] if older_rule == "pairs anything" else None

    with mock.patch("hermarium.sync.capture.chats.ChatMerge._twin", twin):
        assert len(said(hermarium, chat)) == (1 if older_rule == "pairs anything" else 3)
    shutil.rmtree(hermarium.folder / "spool")
    hermarium.run("check", "--rebuild")
    assert said(hermarium, chat) == [("human", "Hello"), ("human", "/status")]


@ORDERS
def test_the_event_of_a_forgotten_message_goes_with_it(hermes, host, chat, hermarium, captured_first):
    host.gateway.receive(hermes.now + 2, "The code is walrus")
    if captured_first:
        hermarium.run("sync")
    hermes.row(chat, "user", "The code is walrus")
    hermarium.run("forget", "--message", hermarium.json("show", chat)["messages"][0]["id"], "--confirm")
    hermarium.run("check", "--rebuild")
    assert said(hermarium, chat) == []
    assert b"walrus" not in (hermarium.folder / "vault.db").read_bytes()
