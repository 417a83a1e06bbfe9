import pytest
from sqlalchemy import delete, update

from hermarium.vault import schema
from tests.support.commands import Hermarium, eventually
from tests.support.homes import a_bit_of_everything


@pytest.fixture
def synced(each_engine, hermes, hermarium):
    chat = a_bit_of_everything(hermes)
    hermarium.run("sync")
    return chat


def faults(hermarium):
    return " ".join(fault["message"] for fault in hermarium.json("check", status=1)["faults"])


def contents(hermarium):
    return hermarium.json("export", "default"), hermarium.json("search", "point"), hermarium.json("bots")


@pytest.mark.parametrize("derived", ["search", "chunks", "activity"])
def test_what_is_derived_is_checked_and_can_be_rebuilt(synced, hermarium, vault, derived):
    before = contents(hermarium)
    with vault.write() as transaction:
        transaction.execute(delete(schema.metadata.tables.get(derived, vault.backend.search)))
    assert ("daily counts" if derived == "activity" else "search index") in faults(hermarium)
    assert hermarium.json("check", "--rebuild")["ok"]
    assert contents(hermarium) == before


def test_damaged_texts_and_blobs_are_named(synced, hermarium, vault):
    with vault.write() as transaction:
        transaction.execute(update(schema.blocks).values(compressed=b"rot"))
    missing, changed = hermarium.folder.glob("blobs/*/*")
    missing.unlink()
    changed.write_bytes(b"rot")
    found = faults(hermarium)
    assert all(part in found for part in ("texts in block", "contrato armazém.pdf", "are missing", ") are damaged"))


@pytest.mark.parametrize("damage", [update(schema.blocks).values(compressed=b"rot"), delete(schema.texts)])
def test_reading_damaged_text_is_an_error_that_names_the_remedy(synced, hermarium, vault, damage):
    with vault.write() as transaction:
        transaction.execute(damage)
    assert "hermarium check" in hermarium.json("show", synced, status=1)["error"]


def test_a_backup_taken_beside_a_server_is_a_whole_data_folder(synced, hermes, hermarium, tmp_path):
    with hermarium.serving() as server:
        hermarium.run("backup", tmp_path / "backup")
        before = contents(hermarium)
        hermes.turn(synced, "After the backup", "Yes.")
        eventually(lambda: server.get("/api/search", params={"q": "backup"}).json())
    offline = Hermarium(tmp_path / "backup", HERMES_HOME=tmp_path / "nowhere")
    assert contents(offline) == before
    assert offline.json("check")["ok"]
    assert contents(Hermarium(tmp_path / "backup")) == contents(hermarium)
    assert "exists already" in hermarium.run("backup", tmp_path / "backup", status=2).stderr
