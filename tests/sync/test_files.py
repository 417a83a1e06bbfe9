import hashlib
import os
import random
import time

import pytest

from tests.support.commands import Hermarium
from tests.support.homes import PDF, image_row


def files_of(hermarium, session):
    return [file for message in hermarium.json("show", session)["messages"] for file in message["files"]]


def bytes_of(hermarium, file):
    with hermarium.app() as client:
        return client.get(f"/api/bots/files/{file['id']}", params={"botId": "b-default", "download": 1}).content


def test_a_file_outlives_the_cache_and_one_that_expired_first_says_so(hermes, hermarium):
    session = hermes.session("telegram")
    hermes.turn(session, hermes.document("early.pdf", b"early"), "Got it.")
    next(hermes.home.rglob("*early.pdf")).unlink()
    hermes.turn(session, hermes.document("fatura [junho]. v2.pdf", PDF) + "Here", "Got it.")
    hermarium.run("sync")
    next(hermes.home.rglob("*.pdf")).unlink()
    hermarium.run("sync", "--full")
    early, kept = files_of(hermarium, session)
    assert (early["name"], early["sha256"], early["missing"]) == ("early.pdf", None, "expired")
    assert (kept["name"], kept["direction"]) == ("fatura [junho]. v2.pdf", "inbound")
    assert kept["sha256"] == hashlib.sha256(PDF).hexdigest()
    assert bytes_of(hermarium, kept) == PDF


def test_windows_and_container_paths_keep_their_whole_names(hermes, hermarium):
    hermes.cache("documents", "doc_0123456789ab_报告 2.pdf", PDF)
    (hermes.home / "image_cache").mkdir()
    (hermes.home / "image_cache" / "img_0123456789ab.png").write_bytes(b"png")
    session = hermes.session("telegram")
    reply = 'MEDIA:D:\\My Files\\报告 1.pdf\nMEDIA:"/opt/data/cache/documents/doc_0123456789ab_报告 2.pdf"'
    hermes.turn(session, "[Image attached at: C:\\Users\\a\\hermes\\cache\\images\\img_0123456789ab.png]", reply)
    assert [(file["name"], file["direction"], file["size"]) for file in files_of(hermarium, session)] == [
        ("img_0123456789ab.png", "inbound", 3),
        ("报告 1.pdf", "outbound", None),
        ("报告 2.pdf", "outbound", len(PDF)),
    ]
    assert all(path.name.isascii() for path in (hermarium.folder / "blobs").rglob("*"))


def test_a_cached_file_is_listed_alone_and_keeps_its_id_and_bytes_when_a_message_names_it(hermes, hermarium):
    note = hermes.document("notes.pdf", PDF)
    [loose] = hermarium.json("export", "default")["files"]
    assert (loose["name"], loose["messageId"], loose["direction"]) == ("notes.pdf", None, "inbound")
    next(hermes.home.rglob("*.pdf")).unlink()
    hermes.turn(hermes.session("telegram"), note, "Got it.")
    [named] = hermarium.json("export", "default")["files"]
    assert (named["id"], named["checksum"]) == (loose["id"], loose["checksum"])
    assert named["messageId"]


@pytest.mark.parametrize(
    "place",
    [".hermes/.env", ".hermes/auth.json", ".hermes/state.db", ".ssh/key.txt", "work/.hidden.txt", "../data/note.txt"],
)
@pytest.mark.parametrize("through", ["path", "link in the cache", "dots in the cache"])
def test_private_files_are_never_taken(hermes, hermarium, home, place, through):
    secret = home / place
    if not secret.exists():
        secret.parent.mkdir(exist_ok=True)
        secret.write_text("dummy secret", encoding="utf-8")
    link = hermes.cache("documents", "doc_0123456789ab_innocent.txt", b"")
    link.unlink()
    link.symlink_to(secret)
    named = {"path": secret, "link in the cache": link, "dots in the cache": link.parent / "../../.." / place}[through]
    hermes.now = time.time()
    terminal, chat = hermes.session("cli"), hermes.session("telegram")
    hermes.turn(terminal, f"[Image attached at: {named}]", "Seen.")
    hermes.turn(chat, "Send it", f'MEDIA:"{named}"')
    assert [file["sha256"] for each in (terminal, chat) for file in files_of(hermarium, each)] == [None, None]
    assert not list(hermarium.folder.glob("blobs/*/*"))


def test_a_file_from_elsewhere_is_taken_only_if_unchanged_since_its_message_or_allowed(hermes, hermarium, home):
    paths = [home / name for name in ("same.csv", "changed.csv", ".allowed/later.csv", "bare.pdf")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"a,b")
    for path in (paths[0], paths[3]):
        os.utime(path, (hermes.now, hermes.now))
    session = hermes.session("telegram")
    tagged = "".join(f"MEDIA:{path}\n" for path in paths[:3])
    hermes.turn(session, "Send them", f"{tagged}See {paths[3]}, not {home}/absent.pdf")
    assert [file["size"] for file in files_of(hermarium, session)] == [3, None, None]
    hermarium.configure(files={"allow_dirs": ["~/.allowed"]})
    hermarium.run("sync", "--full")
    assert [file["size"] for file in files_of(hermarium, session)] == [3, None, 3]


def test_an_image_in_six_rows_is_stored_once_and_never_indexed(each_engine, hermes, hermarium):
    session, image = hermes.session(), random.Random(1).randbytes(1_700_000)
    for number in range(6):
        hermes.turn(session, image_row(f"Look {number}", image), "Seen.")
    assert hermarium.said(session)[::2] == [f"Look {number}" for number in range(6)]
    assert {file["sha256"] for file in files_of(hermarium, session)} == {hashlib.sha256(image).hexdigest()}
    assert sum(path.stat().st_size for path in hermarium.folder.rglob("*") if path.is_file()) < 1.3 * len(image)
    assert hermarium.json("search", "base64") == []


@pytest.fixture
def taxes(hermes, home):
    path = home / "Documents" / "taxes.pdf"
    path.parent.mkdir()
    path.write_bytes(PDF)
    hermes.now = time.time()
    return path


@pytest.mark.parametrize("channel", ["telegram", "api_server", "webhook", "cron"])
@pytest.mark.parametrize(
    "typed",
    [
        "[User sent a file: ~/Documents/taxes.pdf]",
        "Look\n\n[Image attached at: ~/Documents/taxes.pdf]",
        "[The user sent a document: 'a.pdf'. It is saved at: ~/Documents/taxes.pdf]\n\nHere",
        "[The user sent a voice message: ~/Documents/taxes.pdf]",
    ],
)
def test_a_path_that_a_stranger_types_stays_text(hermes, hermarium, taxes, channel, typed):
    session = hermes.session(channel)
    hermes.turn(session, typed, "No.")
    message, _ = hermarium.json("show", session)["messages"]
    assert (message["text"], message["files"]) == (typed, [])
    assert not list(hermarium.folder.glob("blobs/*/*"))


@pytest.mark.parametrize(
    ("channel", "reply", "taken"),
    [
        ("telegram", "Here.\nMEDIA:~/Documents/taxes.pdf", True),
        ("telegram", "Here: MEDIA:`~/Documents/taxes.pdf`", True),
        ("telegram", "I will not send ~/Documents/taxes.pdf", False),
        ("telegram", "Write `MEDIA:~/Documents/taxes.pdf` to send it.", False),
        ("telegram", "You said:\n> MEDIA:~/Documents/taxes.pdf", False),
        ("telegram", "```\nMEDIA:~/Documents/taxes.pdf\n```", False),
        ("telegram", '{"result": "MEDIA:~/Documents/taxes.pdf"}', False),
        ("cli", "MEDIA:~/Documents/taxes.pdf", False),
        ("subagent", "MEDIA:~/Documents/taxes.pdf", False),
    ],
)
def test_a_reply_brings_in_only_what_hermes_delivered(hermes, hermarium, taxes, channel, reply, taken):
    hermes.turn(hermes.session(channel), "Send it", reply)
    hermarium.run("sync")
    assert bool(list(hermarium.folder.glob("blobs/*/*"))) == taken


def test_the_owner_may_attach_a_file_at_the_terminal(hermes, hermarium, taxes):
    session = hermes.session("cli")
    hermes.turn(session, f"Look\n\n[Image attached at: {taxes}]", "Seen.")
    assert [file["size"] for file in files_of(hermarium, session)] == [len(PDF)]


def test_nothing_is_taken_from_a_backup_and_it_hides_the_token_that_opens_it(hermes, hermarium, home, monkeypatch):
    monkeypatch.delenv("HERMARIUM_TOKEN")
    backup = home / "backups" / "june"
    hermarium.run("backup", backup)
    token = (hermarium.folder / "token").read_text(encoding="utf-8")
    hermes.now, session = time.time(), hermes.session("telegram")
    hermes.turn(session, "Send it", f"MEDIA:{backup}/vault.db")
    assert [file["sha256"] for file in files_of(hermarium, session)] == [None]
    assert not any(token.encode() in path.read_bytes() for path in backup.rglob("*") if path.is_file())
    with Hermarium(backup).app(token) as client:
        assert client.get("/api/bots").status_code == 200


@pytest.mark.parametrize("sync_between", [True, False])
def test_a_file_that_is_rewritten_and_sent_again_never_shows_the_wrong_version(hermes, hermarium, sync_between):
    session = hermes.session("telegram")
    for content in (b"first", b"second, and longer"):
        hermes.now += 600
        path = hermes.cache("documents", "quote.txt", content)
        hermes.turn(session, "The quote, please", f"Here.\nMEDIA:{path}")
        if sync_between:
            hermarium.run("sync")
    first, second = (file for each in hermarium.json("show", session)["messages"] for file in each["files"])
    assert (first["size"], bool(first["missing"])) == ((5, False) if sync_between else (None, True))
    assert second["size"] == 18
