import os

import pytest

from hermarium.settings.loading import load_settings

CLEAN = "timezone: Europe/Lisbon\nbots:\n  default: {name: Inês}\nsources:\n  aider:\n    enabled: true\nllm:\n"


def write(hermarium, content):
    hermarium.folder.mkdir(exist_ok=True)
    (hermarium.folder / "config.yaml").write_bytes(content)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("true", "yes").encode(),
        CLEAN.replace("true", "false\nsources.aider.enabled: true").encode(),
        CLEAN.replace("true", '"True"  # why not').encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(hermarium, content):
    write(hermarium, content)
    settings = load_settings(hermarium.folder)
    assert (str(settings.zone), settings.bots["default"].name, settings.sources.aider.enabled) == (
        "Europe/Lisbon",
        "Inês",
        True,
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"sources:\n  aider:\n    enable: true", "unknown key `sources.aider.enable`"),
        (b"colour: red", "unknown key `colour`"),
        (b"port: many", "`port`"),
        (b"timezone: Lisbon", "`timezone`"),
        (b"llm:\n\tmodel: x", "line 2"),
        (b"port: 1\nport: 2", "duplicate key"),
        (b"sources: {hermes: {home: ~.hermes}}", "Did you mean ~/.hermes?"),
        (b"sources: {generic: [{name: a, path: ., glob: /logs/*.json}]}", "a pattern below `path`"),
        (b"llm: {backend: mock}", "one of none, openai_compatible"),
        (b"llm.base_url: localhost", "begins with http://"),
        (b"- a list", "key: value"),
        ("bots: {default: {name: Inês}}".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_wrong_file_is_an_error_that_names_the_cause(hermarium, content, cause):
    write(hermarium, content)
    assert cause in hermarium.run("bots", status=1).stderr


def test_the_environment_overrides_the_address(hermarium, monkeypatch):
    write(hermarium, b"port: 1000")
    monkeypatch.setenv("PORT", "8080")
    assert load_settings(hermarium.folder).port == 8080


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_the_data_folder_is_private(hermes, hermarium):
    hermarium.folder.mkdir(0o755)
    hermarium.run("sync")
    assert hermarium.folder.stat().st_mode & 0o777 == 0o700


def test_a_name_that_looks_like_a_date_is_a_name(hermarium):
    write(hermarium, b"bots: {default: {name: 2026-13-45}}")
    assert load_settings(hermarium.folder).bots["default"].name == "2026-13-45"


def test_a_mistyped_path_is_named_even_beside_a_source_that_works(hermes, hermarium):
    hermarium.configure(sources={"codex": {"enabled": True, "home": "~/.codexx"}})
    assert [each["source"] for each in hermarium.json("sync", status=1)["errors"]] == ["sources.codex.home"]
    assert any(".codexx doesn't exist" in each["message"] for each in hermarium.json("doctor", status=1))
