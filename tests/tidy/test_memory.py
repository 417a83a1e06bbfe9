import pytest

from tests.tidy.homes import DAY, REQUEST, resends


def finding(topic, text):
    return {"topic": topic, "finding": text}


def memory(hermarium):
    return {path.name: path.read_text(encoding="utf-8") for path in (hermarium.folder / "memory").rglob("*.md")}


@pytest.fixture
def merges(hermes, hermarium, advisor):
    """An older merge and a newer one, whose findings disagree."""
    made = []
    for place in ("docks", "airport"):
        resends(hermes, f"{REQUEST} for /sites/{place}")
        made += hermarium.json("compact", "--apply")
        hermes.now += DAY
    older = [finding("Warehouse site", "The docks were chosen."), finding("../Rent", "It was 4,200 EUR.")]
    newer = [finding("warehouse site!", "The airport was chosen instead.")]
    advisor.findings = lambda material: {"findings": older if "docks" in material else newer}
    return made


def test_dream_says_that_it_needs_a_model(hermes, hermarium):
    assert "needs a model" in hermarium.run("dream", "--apply", status=1).stderr


def test_a_newer_decision_replaces_an_older_and_a_rerun_changes_nothing(hermes, hermarium, advisor, merges):
    own = hermes.home / "memories" / "MEMORY.md"
    own.parent.mkdir()
    own.write_bytes(b"x" * 2190)
    assert len(hermarium.json("dream")["entries"]) == 2 and memory(hermarium) == {}
    assert "CLAUDE.md" in hermarium.run("dream", "--apply").stdout
    written = memory(hermarium)
    index = written["HERMES_MEMORY.md"]
    assert len(written) == 3 and "airport" in index and "docks" not in str(written)
    assert all(session in index for merge in merges for session in merge["sessions"])
    assert "Warehouse site" in advisor.server.requests[-1].messages[0]["content"]
    advisor.findings = {"findings": [finding("Other", "The model has changed its mind.")]}
    hermarium.run("dream", "--apply")
    assert memory(hermarium) == written and own.read_bytes() == b"x" * 2190 and not list(hermes.home.rglob("HERMES_*"))
    hermarium.run("restore", merges[1]["bundle"]), hermarium.run("dream", "--apply")
    assert "docks" in str(memory(hermarium)) and "airport" not in str(memory(hermarium))


@pytest.mark.parametrize("limit", [{"max_entries": 1}, {"max_index_bytes": 450}])
def test_memory_stays_within_its_limits_and_keeps_the_newest(hermarium, advisor, merges, limit):
    hermarium.run("dream", "--apply")
    hermarium.configure(llm=advisor.llm, memory=limit)
    assert hermarium.json("dream", "--apply")["left_out"] == 1
    index = memory(hermarium)["HERMES_MEMORY.md"]
    assert len(memory(hermarium)) == 2 and len(index) <= 450 and "airport" in index


def test_a_file_that_dream_did_not_write_is_never_replaced(hermarium, merges):
    (hermarium.folder / "memory").mkdir()
    (hermarium.folder / "memory" / "HERMES_MEMORY.md").write_text("Mine", encoding="utf-8")
    hermarium.run("dream", "--apply", status=1)
    assert memory(hermarium) == {"HERMES_MEMORY.md": "Mine"}


def test_a_failing_model_writes_no_memory(hermarium, advisor, merges):
    advisor.findings = ""
    assert len(hermarium.json("dream", "--apply", status=1)["errors"]) == 2 and memory(hermarium) == {}
