import os
import time

from tests.support import servers


def faults(hermarium, status):
    found = [finding for finding in hermarium.json("doctor", status=status) if finding["status"] != "ok"]
    assert all(finding["remedy"] for finding in found)
    return [(finding["area"], finding["status"]) for finding in found]


def test_a_sound_installation_has_no_fault_until_syncing_lapses_for_a_day(hermes, hermarium):
    hermes.turn(hermes.session(), "Hello", "Hi.")
    assert faults(hermarium, 0) == [("sync", "warning")]
    hermarium.run("sync")
    assert faults(hermarium, 0) == []
    os.utime(hermarium.folder / "last-sync", (time.time() - 90_000,) * 2)
    assert "25 hours ago, so Hermes may have deleted files" in hermarium.run("doctor").stdout


def test_each_fault_is_named_with_its_remedy(profile, hermarium):
    chatty, hurt = profile(), profile("hurt")
    chatty.turn(chatty.session("telegram", chat=("1", "Ana")), "Hello", "Hi.")
    hermarium.run("sync")
    hurt.close()
    (hurt.home / "state.db").write_bytes(b"rot" * 999)
    closed = f"http://127.0.0.1:{servers.free_port()}/v1"
    hermarium.configure(llm={"backend": "openai_compatible", "base_url": closed, "model": "any"})
    assert faults(hermarium, 1) == [("sources", "error"), ("capture", "warning"), ("model", "error")]


def test_no_hermes_and_a_vault_that_will_not_open_are_faults(hermarium):
    assert ("sources", "error") in faults(hermarium, 1)
    (hermarium.folder / "vault.db").write_bytes(b"rot" * 999)
    assert faults(hermarium, 1) == [("vault", "error")]


def test_a_newer_hermes_and_a_wrapper_that_we_do_not_know_are_named_without_private_text(hermes, hermarium):
    session = hermes.session()
    for secret in ("Ana", "Rui", "Inês"):
        hermes.turn(session, f"[Weather note for {secret}: it rains in Porto]\n\nHello", "Hi.")
    hermes.turn(session, "[See the docs for this](https://example.org)", "Seen.")
    hermes.database.execute("UPDATE schema_version SET version = 99")
    hermarium.run("sync")
    newer, wrapper = (each["message"] for each in hermarium.json("doctor") if each["area"] == "hermes")
    assert "newer than 0.22" in newer
    assert wrapper == "b-default: 3 recent messages begin with “[Weather note for…”, which Hermes may have added."
