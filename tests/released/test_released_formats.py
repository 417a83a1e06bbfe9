"""What each released format stored must open in every later release. Add fixtures here, and never replace one."""

import shutil
import tarfile
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from hermarium.harnesses.hermes.spool import SpoolReader
from hermarium.vault import Vault, schema
from tests.support import servers
from tests.support.homes import PDF

HERE = Path(__file__).parent


def test_vault_0001_opens_whole_and_with_todays_schema(hermarium):
    with tarfile.open(HERE / "vault-0001.tar.xz") as archive:
        archive.extractall(hermarium.folder, filter="data")
    assert hermarium.json("check")["faults"] == []
    assert [(bot["id"], bot["messages"], bot["files"]) for bot in hermarium.json("bots")] == [("b-default", 21, 2)]
    [hit] = hermarium.json("search", "caucao")
    with hermarium.app() as client:
        old_link = client.get(f"/apps/bots/b-default/sessions/{hit['session']}?at=78db96df76db8beed4")
    assert old_link.url.params["at"] == hit["message"]
    assert hermarium.json("trace", "traced", "--call", 1, "--request")["messages"][1]["content"] == "Hello"
    [file] = hermarium.json("show", hit["session"])["messages"][0]["files"]
    with Vault(hermarium.folder) as vault, vault.backend.reading() as connection:
        assert b"".join(vault.blobs.read(file["sha256"])) == PDF
        options = {"compare_type": False, "include_name": lambda name, *_: not (name or "").startswith("search")}
        differences = compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata)
    assert [each for each in differences if schema.version not in each] == []


def test_spool_1_drains(hermes, hermarium):
    shutil.copytree(HERE / "spool-1", SpoolReader(hermarium.folder, hermes.home).folder)
    assert hermarium.json("trace", "spooled", "--call", 1, "--request")["messages"] == [
        {"role": "system", "content": "Be brief. " * 300},
        {"role": "user", "content": "From the spool"},
    ]
    [message] = hermarium.json("show", "spooled")["messages"]
    assert (message["text"], [(file["name"], file["size"]) for file in message["files"]]) == (
        "A file",
        [("note.txt", 6)],
    )


def test_bundle_1_restores(hermes, hermarium):
    hermes.session(id="20260701_090000_tidy000000", title="Owner's name")
    hermarium.run("restore", HERE / "bundle-1.json")
    request = "the warehouse lease ends in May, draft a renewal letter"
    assert hermarium.said("20260622_090500_aaaaaa") == [request, "Drafted."]


@pytest.mark.parametrize("revision", ["0002", "0003"])
def test_a_later_vault_opens_whole(hermarium, revision):
    with tarfile.open(HERE / f"vault-{revision}.tar.xz") as archive:
        archive.extractall(hermarium.folder, filter="data")
    assert hermarium.json("check", "--rebuild")["faults"] == []
    assert [(bot["id"], bot["files"]) for bot in hermarium.json("bots")] == [("b-default", 2)]
    assert hermarium.said("retried") == ["Azores", "Good choice.", "Azores", "Lovely."]
    assert (hermarium.said("secret"), hermarium.json("search", "walrus")) == (["Noted."], [])
    assert hermarium.json("trace", "traced", "--call", 1, "--request")["messages"][1]["content"] == "Hello"
    assert [each["text"] for each in hermarium.json("show", "captured")["messages"]] == ["/status", "All is well"]
    assert "backup" in hermarium.run("jobs").stdout
    assert "The van is blue" in hermarium.run("memory").stdout


def test_phrases_that_postgres_indexed_in_format_0002_are_still_found(hermes, hermarium, postgres):
    hermarium.configure(vault={"url": (url := servers.new_database(postgres))})
    hermes.turn(session := hermes.session(), "The van is blue", "Noted.")
    hermarium.run("sync")
    with psycopg.connect(url) as connection:
        connection.execute("ALTER TABLE hermarium.search DROP pairs")
        connection.execute("UPDATE hermarium.alembic_version SET version_num = '0002'")
    hermes.turn(session, "The van is red", "Noted.")
    assert [len(hermarium.json("search", query)) for query in ('"van is"', '"is van"')] == [2, 0]


def test_bundle_2_undoes_a_revival(hermes, hermarium):
    hermes.row(hermes.session(id="pruned"), "user", "Bring me back")
    hermes.row("pruned", "assistant", "Soon.")
    hermarium.run("sync")
    hermes.prune("pruned")
    hermarium.run("revive", "pruned", "--apply")
    hermarium.run("restore", HERE / "bundle-2.json")
    assert hermes.select("sessions", "true") == []
