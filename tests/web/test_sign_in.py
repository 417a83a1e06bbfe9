"""Signing in and out, as people do it in a browser."""

import re
import time
from unittest import mock

import httpx2
import pytest
import segno

from tests.support import TOKEN
from tests.support.tls_proxy import tls_proxy

HTML = {"Accept": "text/html", "User-Agent": "Mozilla/5.0 (iPhone) Safari/605"}


@pytest.fixture
def app(hermes, profile, hermarium, monkeypatch):
    """Gives a new browser, with cookies of its own, at each call."""
    profile("piccolo")
    hermarium.configure(public_url="http://127.0.0.1")
    hermarium.run("sync")
    with hermarium.app() as client:
        yield lambda: type(client)(client.app, "http://127.0.0.1", headers=HTML)


def signed_in(app, token=TOKEN):
    browser = app()
    assert browser.get("/", params={"token": token}).status_code == 200
    return browser


def phone_link(browser):
    with mock.patch.object(segno, "make_qr", wraps=segno.make_qr) as drawn:
        browser.get("/phone")
    return drawn.call_args.args[0]


def bots(browser):
    response = browser.get("/api/bots")
    return [bot["id"] for bot in response.json()] if response.is_success else response.status_code


def test_a_phones_code_works_once_and_briefly_and_its_access_can_be_ended(app, hermarium):
    owner, phone = signed_in(app), app()
    link, late = phone_link(owner), phone_link(owner)
    assert phone.get(link).status_code == 200
    assert TOKEN not in link + str(dict(phone.cookies)) + str(dict(owner.cookies))
    assert "was used already" in app().get(link).text
    with mock.patch("hermarium.ops.sign_in.time", monotonic=lambda: time.monotonic() + 301):
        assert app().get(late).status_code == 401
    _, device = hermarium.json("token", "list")
    assert (device["device"], device["signed_in_with"]) == ("Safari, iPhone", "owner")
    hermarium.run("token", "revoke", device["name"])
    assert (bots(phone), len(bots(owner))) == (401, 2)


def test_a_readers_phone_sees_what_the_reader_sees_and_ends_with_its_token(app, hermarium):
    owner, phone = signed_in(app), app()
    reader = signed_in(app, hermarium.json("token", "create", "ana", "--bot", "piccolo")["token"])
    phone.get(phone_link(reader))
    assert bots(phone) == ["b-piccolo"]
    [owners, *_] = re.findall(r"name=(device-\w+)", owner.get("/devices").text)
    assert owners not in reader.get("/devices").text
    assert reader.post("/devices/end", params={"name": owners}).status_code == 404
    hermarium.run("token", "revoke", "ana")
    assert bots(phone) == bots(reader) == 401


def test_signing_out_ends_the_credential_itself(app):
    owner, thief = signed_in(app), app()
    thief.cookies = dict(owner.cookies)
    assert owner.post(re.search(r'action="(/devices/end[^"]+)"', owner.get("/devices").text)[1]).status_code == 401
    assert bots(thief) == 401


def test_the_owners_token_can_be_changed_while_the_server_runs(app, hermarium, monkeypatch):
    monkeypatch.delenv("HERMARIUM_TOKEN")
    first = hermarium.json("token", "rotate")["token"]
    laptop, phone = signed_in(app, first), signed_in(app, first)
    second = re.search(r"hmr_\w+", laptop.post("/devices/new-token").text)[0]
    assert (len(bots(laptop)), bots(phone), app().get("/", params={"token": first}).status_code) == (2, 401, 401)
    assert len(bots(signed_in(app, second))) == 2


@pytest.mark.parametrize("pasted", [f" {TOKEN} ", f"http://127.0.0.1:32850/?token={TOKEN}\n"])
def test_a_token_as_people_paste_it_signs_in_and_keeps_the_query(app, pasted):
    browser = app()
    assert 'type="hidden" name="q" value="lease"' in browser.get("/search?q=lease").text
    wrong = browser.get("/search", params={"q": "lease", "token": "wrong"})
    assert (wrong.status_code, wrong.url.query, "That token is wrong" in wrong.text) == (401, b"q=lease", True)
    right = browser.get("/search", params={"q": "lease", "token": pasted})
    assert (right.status_code, right.url.query) == (200, b"q=lease")


def test_a_colleagues_link_asks_before_it_changes_who_is_signed_in(app, hermarium):
    owner = signed_in(app)
    asked = owner.get("/usage", params={"token": hermarium.json("token", "create", "ana", "--bot", "piccolo")["token"]})
    assert ("This link is for ana" in asked.text, len(bots(owner))) == (True, 2)
    switched = owner.post(re.search(r'action="(/devices/switch[^"]+)"', asked.text)[1].replace("&amp;", "&"))
    assert (switched.url.path, bots(owner)) == ("/usage", ["b-piccolo"])
    assert "Signed in as ana" in owner.get("/devices").text


def test_a_cookie_of_the_first_release_is_exchanged_for_a_devices_own(app):
    [name], browser = signed_in(app).cookies, app()
    browser.cookies.set(name, TOKEN, "127.0.0.1")
    assert (len(bots(browser)), browser.cookies[name] != TOKEN) == (2, True)


def test_behind_a_tls_proxy_the_cookie_is_secure(hermes, hermarium):
    with tls_proxy() as proxy:
        hermarium.configure(public_url=proxy.url)
        with hermarium.serving(port=proxy.upstream) as _, httpx2.Client(verify=proxy.trust, trust_env=False) as browser:
            cookie = browser.get(f"{proxy.url}/usage?token={TOKEN}").headers["set-cookie"]
            assert ("Secure" in cookie, browser.get(f"{proxy.url}/usage").status_code) == (True, 200)
            assert browser.get(f"http://127.0.0.1:{proxy.upstream}/usage").status_code == 401
