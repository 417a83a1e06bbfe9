import pytest

from tests.support import TOKEN


@pytest.fixture
def stranger(hermarium):
    def client(**settings):
        hermarium.configure(**settings)
        return hermarium.app("wrong")

    return client


def test_the_link_signs_a_browser_in_once_and_leaves_the_address(stranger):
    with stranger() as client:
        del client.headers["Authorization"]
        assert (client.get("/health").json()["status"], client.get("/api/bots").status_code) == ("ok", 401)
        signed = client.get(f"http://127.0.0.1//evil.example/?token={TOKEN}&q=a", follow_redirects=False)
        assert signed.headers["location"] == "/evil.example/?q=a"
        assert all(part in signed.headers["set-cookie"] for part in ("HttpOnly", "Max-Age=34560000", "SameSite=lax"))
        response = client.get("/api/bots")
    assert (response.status_code, "default-src 'self'" in response.headers["content-security-policy"]) == (200, True)


@pytest.mark.parametrize(
    ("settings", "host", "allowed"),
    [
        ({}, "localhost:32850", True),
        ({}, "[::1]:32850", True),
        ({}, "evil.example", False),
        ({}, "localhost.evil.example", False),
        ({}, "evil.example@localhost", False),
        ({}, "192.0.2.7", False),
        ({"host": "0.0.0.0"}, "192.0.2.7:32850", True),
        ({"host": "0.0.0.0"}, "evil.example", False),
        ({"public_url": "https://bots.example.org"}, "bots.example.org", True),
    ],
)
def test_only_the_servers_own_names_are_served(stranger, settings, host, allowed):
    with stranger(**settings) as client:
        assert client.get("/health", headers={"Host": host}).status_code == (200 if allowed else 403)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1"}, 200),
        ({"Origin": "https://bots.example.org"}, 200),
        ({"Origin": "http://127.0.0.1:8080"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_a_write_from_another_site_is_refused(hermarium, headers, status):
    hermarium.configure(public_url="https://bots.example.org")
    with hermarium.app() as client:
        assert client.post("/api/bots/history/blobs", json=[], headers=headers).status_code == status


def test_the_owners_token_is_made_once_and_kept(hermarium, monkeypatch):
    monkeypatch.delenv("HERMARIUM_TOKEN")
    with hermarium.app() as client:
        assert client.get("/api/bots").status_code == 401
    with hermarium.app((hermarium.folder / "token").read_text(encoding="utf-8")) as client:
        assert client.get("/api/bots").status_code == 200
