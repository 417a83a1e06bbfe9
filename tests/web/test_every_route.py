"""Walks every route that the app has, so that a new one is covered without being listed here."""

import io
import itertools
import re
import zipfile

import pytest
from fastapi.routing import iter_route_contexts

from tests.support.commands import bearer
from tests.support.homes import PDF, a_bit_of_everything

SECRET = "zebrafish"
PUSH = "/api/bots/history"


@pytest.fixture
def names(each_engine, profile, hermarium):
    """For a bot that is shared and one that is hidden, a value for each parameter that routes take."""
    shared, hidden = profile("shared"), profile("hidden", model=f"{SECRET}-model")
    sessions = {"b-shared": a_bit_of_everything(shared)}
    sessions["b-hidden"] = secret = hidden.session("telegram", chat=("7", SECRET), title=SECRET, system_prompt=SECRET)
    hidden.update(secret, input_tokens=10, api_call_count=2)
    hidden.turn(
        secret,
        hidden.document(f"{SECRET}.pdf", SECRET.encode() + PDF) + f"point {SECRET}",
        SECRET,
        [(SECRET, {}, SECRET)],
    )
    found = {}
    for bot, session in sessions.items():
        messages = hermarium.json("show", session)["messages"]
        file, reply = messages[0]["files"][0]["id"], messages[-1]["id"]
        found[bot] = {"month": "2026-06", "day": "2026-06-22", "q": "point", "since": "2026-06-01", "all": "1"}
        found[bot] |= {
            "bot": bot,
            "botId": bot,
            "session": session,
            "session_id": session,
            "file": file,
            "file_id": file,
        }
        found[bot] |= {"message": reply, "at": reply, "call": "1", "number": "1"}
    return found


def requests_for(app, *values):
    """Each route bare, with each of its optional parameters alone, and with all of them."""
    for route, known in itertools.product(iter_route_contexts(app.routes), values):
        path = re.sub(r"\{(\w+)(:path)?\}", lambda name, known=known: known.get(name[1], "0"), route.path)
        taken = [each.alias for each in getattr(getattr(route, "dependant", None), "query_params", [])]
        options = {name: known[name] for name in taken if name in known}
        queries = [{}, options, *({name: value} for name, value in options.items())]
        queries += [{"format": form} for form in ("bundle", "markdown", "html") if "format" in taken]
        yield from itertools.product(sorted(route.methods or ()), [path], queries)


def body_of(response):
    if not response.content.startswith(b"PK"):
        return response.content
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    return b"".join(name.encode() + archive.read(name) for name in archive.namelist())


def test_the_owner_gets_no_server_error_and_sees_both_bots(names, hermarium):
    with hermarium.app() as client:
        responses = [
            client.get(path, params=query)
            for method, path, query in requests_for(client.app, *names.values())
            if method == "GET"
        ]
    assert [response.url for response in responses if response.status_code >= 500] == []
    assert sum(SECRET.encode() in body_of(response) for response in responses) > 20


def test_a_limited_reader_sees_nothing_of_other_bots_and_writes_nothing(names, hermarium):
    token = hermarium.json("token", "create", "guest", "--bot", "shared")["token"]
    crossed = names["b-hidden"] | {"bot": "b-shared", "botId": "b-shared"}
    hidden = [SECRET, "b-hidden", "profiles/hidden", names["b-hidden"]["session"]]
    with hermarium.app(token) as client:
        for method, path, query in requests_for(client.app, *names.values(), crossed):
            response = client.request(method, path, params=query)
            asked = f"{path} {query}"
            assert [word for word in hidden if word not in asked and word.encode() in body_of(response)] == [], asked
            assert (
                response.status_code < 500 if method in ("GET", "HEAD") else response.status_code in (403, 404, 422)
            ), asked
        assert client.get("/tidy").status_code == 403
        assert [bot["id"] for bot in client.get("/api/bots").json()] == ["b-shared"]


def test_a_pusher_reads_nothing_and_a_stranger_only_health(names, hermarium):
    token = hermarium.json("token", "create", "laptop", "--push")["token"]
    with hermarium.app(token) as client:
        for method, path, query in requests_for(client.app, names["b-hidden"]):
            if path != "/health":
                assert client.request(method, path, params=query, headers=bearer("wrong")).status_code == 401
                assert path.startswith(PUSH) or client.request(method, path, params=query).status_code == 403
        assert client.get(PUSH).json()["cursors"] == {}
