"""The capture API, as another gateway would use it."""

import hashlib
import random
import string

import pytest

from tests.support import JUNE_22, servers
from tests.support.commands import bearer
from tests.support.homes import PDF

PATH, SHA256 = "/api/bots/history", hashlib.sha256(PDF).hexdigest()
BOT = {"machine": "shop", "profile": "norbidel"}
EVENT = {"id": "17", "session": "chat-1", "direction": "inbound", "at": JUNE_22, "text": "Olá", "sender": "Rui"}
SENT = EVENT | {"id": "18", "direction": "outbound", "at": JUNE_22 + 1, "files": [{"name": "a.pdf", "sha256": SHA256}]}


@pytest.fixture
def gateway(hub):
    with hub.app(hub.json("token", "create", "shop", "--push")["token"]) as client:
        yield client


def deliver(client, headers=None, **body):
    return client.post(PATH, json={"version": 1, "bot": BOT} | body, headers=headers)


def test_live_events_keep_their_direction_and_may_be_sent_twice(hub, gateway):
    assert gateway.post(f"{PATH}/blobs", json=[SHA256]).json() == [SHA256]
    assert gateway.put(f"{PATH}/blobs/{SHA256}", content=PDF).json() == {"sha256": SHA256, "size": len(PDF)}
    assert gateway.post(f"{PATH}/blobs", json=[SHA256]).json() == []
    for event in (SENT, EVENT, EVENT, SENT):
        assert deliver(gateway, events=[event]).json()["bot"] == "b-norbidel"
    received, sent = hub.json("show", "chat-1")["messages"]
    assert (received["role"], received["sender"], sent["role"]) == ("human", "Rui", "bot")
    assert [(file["direction"], file["size"]) for file in sent["files"]] == [("outbound", len(PDF))]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"events": [EVENT, SENT]}, 400, "Upload these blobs"),
        ({"events": [EVENT, EVENT | {"at": "noon"}]}, 400, "events[1].at"),
        ({"events": [EVENT | {"session": "a\0b"}]}, 400, "session"),
        ({"events": [EVENT], "records": {"prompts": [{"session": "x", "kind": "system", "text": ""}]}}, 400, "'x'"),
        ({"events": [EVENT], "tombstones": [{"kind": "before", "target": "never"}]}, 400, "epoch"),
        ({"events": [EVENT], "version": 3}, 400, "Upgrade"),
        ({"events": [EVENT], "bot": BOT | {"avatar": "/etc/hosts"}}, 400, "avatar"),
        ({"events": [EVENT] * 100_001}, 413, "100,000"),
    ],
)
def test_a_bad_delivery_is_refused_with_its_cause_and_writes_nothing(hub, gateway, body, status, cause):
    response = deliver(gateway, **body)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)
    assert hub.json("bots", status=1) == []


def test_bodies_past_the_limits_are_refused(gateway):
    assert gateway.post(PATH, content=b"{}", headers={"Content-Length": str(65 << 20)}).status_code == 413
    assert gateway.post(PATH, content=iter([b" " * (1 << 20)] * 65)).status_code == 413
    assert gateway.post(PATH, content=b"[" * 1_000_000).status_code == 400


def test_bytes_are_verified_and_a_hash_alone_claims_nobodys_file(hub, gateway):
    assert gateway.put(f"{PATH}/blobs/{SHA256}", content=b"other bytes").status_code == 400
    gateway.put(f"{PATH}/blobs/{SHA256}", content=PDF)
    other = bearer(hub.json("token", "create", "other", "--push")["token"])
    assert gateway.post(f"{PATH}/blobs", json=[SHA256], headers=other).json() == [SHA256]
    assert deliver(gateway, other, bot=BOT | {"machine": "else"}, events=[SENT]).status_code == 400


def test_a_pusher_cannot_take_over_another_machines_bot(hub, gateway):
    deliver(gateway, events=[EVENT])
    [key] = gateway.get(PATH).json()["cursors"]
    other = bearer(hub.json("token", "create", "other", "--push")["token"])
    assert deliver(gateway, other, bot=BOT | {"machine": "else", "key": key}).status_code == 403
    assert gateway.get(PATH, headers=other).json()["cursors"] == {}


def test_an_event_that_is_sent_again_or_late_leaves_one_true_history(hub, gateway):
    gateway.put(f"{PATH}/blobs/{SHA256}", content=PDF)
    for event in (SENT, SENT | {"at": JUNE_22 + 7200, "files": []}, EVENT | {"at": JUNE_22 - 7200}):
        deliver(gateway, events=[event]).raise_for_status()
    shown = hub.json("show", "chat-1")
    assert [message["files"] for message in shown["messages"]] == [[], []]
    assert shown["started_at"] == shown["messages"][0]["at"]
    assert (hub.json("bots")[0]["messages"], hub.json("check")["faults"]) == (2, [])
    assert list(hub.folder.glob("blobs/*/*")) == []


def test_a_body_of_countless_small_values_is_refused_unparsed(gateway):
    response = gateway.post(PATH, content=b"[" + b"[]," * 20_000_000 + b"[]]")
    assert (response.status_code, "JSON values" in response.json()["error"]) == (413, True)
    assert deliver(gateway, events=[EVENT | {"text": '[{\\",' * 1_000_000}]).status_code == 200


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_what_is_accepted_can_be_shown(request, hub, engine):
    if engine == "postgres":
        hub.configure(vault={"url": servers.new_database(request.getfixturevalue("postgres"))})
    name = "".join(random.Random(1).choices(string.ascii_lowercase, k=6000))
    calls = [{"id": "1", "session": "chat-1", "at": JUNE_22}]
    calls += [calls[0] | {"id": "2", "details": "[]", "response": "none"}, calls[0] | {"id": "3", "details": "?"}]
    with hub.app() as owner:
        bot = deliver(owner, bot=BOT | {"name": name}, events=[EVENT], records={"calls": calls}).json()["bot"]
        pages = [f"/apps/bots/{bot}{page}" for page in ("", "/sessions/chat-1", "/trace/chat-1")]
        for page in ("/", *pages, "/trace/chat-1", *(f"/api/trace/chat-1/calls/{number}" for number in (1, 2, 3))):
            assert owner.get(page).status_code == 200, page
