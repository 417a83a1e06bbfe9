import pytest

from tests.tidy.homes import DAY, REQUEST, resends, session


def finding(topic, text, details=""):
    return {"topic": topic, "finding": text, "details": details}


def memory(hermes):
    return {path.name: path.read_text(encoding="utf-8") for path in (hermes.home / "memory").rglob("*.md")}


@pytest.fixture
def merge(hermes, hermarium, advisor):
    """A merge, and a later chat whose finding reverses one of the merge's."""
    resends(hermes, f"{REQUEST} for /sites/docks")
    [made] = hermarium.json("compact", "--apply")
    session(hermes, "we take the airport site after all", "Noted.", source="telegram", chat=("7", "Ana"), after=DAY)
    older = [finding("Warehouse site", "It is at the docks."), finding("../Rent", "It is 4,200 EUR.")]
    newer = [finding("warehouse site!", "It is at the airport.", "Hall 3, since it has a ramp.")]
    advisor.findings = lambda material: {"findings": newer if "airport" in material else older}
    return made


def test_dream_says_that_it_needs_a_model(hermes, hermarium):
    assert "needs a model" in hermarium.run("dream", "--apply", status=1).stderr


def test_a_later_chat_replaces_a_merges_decision_and_a_rerun_changes_nothing(hermes, hermarium, advisor, merge):
    assert "from Ana (telegram)" in hermarium.run("dream").stdout and memory(hermes) == {}
    assert "Warehouse site" in advisor.server.requests[-1].messages[0]["content"]
    assert "SOUL.md" in hermarium.run("dream", "--apply").stdout
    written = memory(hermes)
    [(name, topic)] = [each for each in written.items() if each[0] != "HERMES_MEMORY.md"]
    assert written["HERMES_MEMORY.md"].splitlines()[-2:] == [
        f"- [warehouse site!](topics/{name}): It is at the airport. (2026-06-23)",
        "- ../Rent: It is 4,200 EUR. (2026-06-22)",
    ]
    assert all(each in topic for each in ("Hall 3", "at the docks", *merge["sessions"])) and "airport" not in topic
    hermarium.run("dream", "--apply")
    assert memory(hermes) == written and len(advisor.materials("findings")) == 2


def test_only_the_days_that_are_new_are_read(hermes, hermarium, advisor):
    chat = session(hermes, "we moved to Etsy", "Noted.")
    hermarium.run("dream")
    hermes.now += DAY
    hermes.turn(chat, "going back to Shopify", "Noted.")
    hermarium.run("dream")
    _, second = advisor.materials("findings")
    assert "Shopify" in second and "Etsy" not in second


def test_each_profile_has_a_memory_of_its_own(profile, hermarium, advisor):
    root, piccolo = profile(), profile("piccolo")
    session(root, "tea", "Noted."), session(piccolo, "coffee", "Noted.")
    advisor.findings = lambda material: {"findings": [finding("Drink", "Tea." if "tea" in material else "Coffee.")]}
    mixed = hermarium.folder / "memory" / "HERMES_MEMORY.md"
    mixed.parent.mkdir()
    mixed.write_text("<!-- Written by `hermarium dream`, which replaces this file. -->", encoding="utf-8")
    assert [each["bot"] for each in hermarium.json("dream", "--bot", "piccolo", "--apply")] == ["b-piccolo"]
    assert "Coffee" in str(memory(piccolo)) and memory(root) == {} and not mixed.exists()
    hermarium.run("dream", "--apply")
    assert "Tea" in str(memory(root)) and "Coffee" not in str(memory(root)) and "Tea" not in str(memory(piccolo))


@pytest.mark.parametrize("limit", [{"max_entries": 1}, {"max_index_bytes": 270}])
def test_memory_stays_within_its_limits_and_keeps_the_newest(hermes, hermarium, advisor, merge, limit):
    hermarium.configure(llm=advisor.llm, memory=limit)
    assert hermarium.json("dream", "--apply")[0]["left_out"] == 1
    index = memory(hermes)["HERMES_MEMORY.md"]
    assert len(index) <= 270 and "airport" in index


def test_a_file_that_dream_did_not_write_is_never_replaced(hermes, hermarium, merge):
    (hermes.home / "memory").mkdir()
    (hermes.home / "memory" / "HERMES_MEMORY.md").write_text("Mine", encoding="utf-8")
    hermarium.run("dream", "--apply", status=1)
    assert memory(hermes) == {"HERMES_MEMORY.md": "Mine"}


def test_a_failing_model_writes_no_memory(hermes, hermarium, advisor, merge):
    advisor.findings = ""
    assert len(hermarium.json("dream", "--apply", status=1)[0]["errors"]) == 2 and memory(hermes) == {}
