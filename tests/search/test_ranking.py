"""A question in one's own words finds the answer, and every engine gives the same hits."""

import pytest

from hermarium.search import holders
from hermarium.vault.writing.extra_texts import ExtraText, add_extra_text
from tests.support import JUNE_22
from tests.support.commands import bearer

pytestmark = pytest.mark.usefixtures("each_engine")


@pytest.fixture
def ask(hermarium):
    """`ask(query)` syncs on its first call, and gives the hits."""
    with hermarium.app() as client:
        synced = []

        def hits(query, headers=None, **parameters):
            synced or synced.append(hermarium.run("sync"))
            return client.get("/api/search", params={"q": query, **parameters}, headers=headers).json()

        yield hits


def snippets(hits):
    return [hit["snippet"] for hit in hits]


def say(hermes, *texts):
    for text in texts:
        hermes.row(hermes.session(), "user", text)


def test_one_word_finds_its_inflections_and_nothing_that_only_looks_like_it(hermes, ask):
    families = [
        "lease leases leased leasing",
        "buy buys bought",
        "city cities",
        "run running ran",
        "reunião reuniões",
        "fatura faturas",
        "pagar paguei pagámos pagamento",
        "decidir decidimos decidiu",
        "papel papéis",
        *["least", "car", "care", "data", "date", "corn", "corner"],
    ]
    say(hermes, *" ".join(families).split())
    for family in map(str.split, families):
        for word in family:
            assert sorted(snippets(ask(word))) == sorted(family), word


def test_hits_with_every_word_come_first_and_the_others_are_close(hermes, ask):
    say(hermes, "The warehouse is cold.", "We decided to renew the lease of the warehouse.", "Lease signed.", "Hello.")
    hits = ask("what did we decide about the warehouse lease?")
    assert [hit["close"] for hit in hits] == [False, True, True] and hits[0]["snippet"].startswith("We decided")


def test_a_phrase_a_prefix_and_an_identifier_are_required(hermes, ask):
    say(hermes, "the lease in Porto", "in lease, Porto", "ERR_4021 on deploy", "ERR 4022 on deploy", "leases")
    assert snippets(ask('"lease in" Porto')) == ["the lease in Porto"]
    assert snippets(ask("ERR_4021")) == snippets(ask("deploy ERR_4021")) == ["ERR_4021 on deploy"]
    assert snippets(ask('"leases"')) == ["leases"] and ask("ERR_4023") == ask("warehose* lease") == []


def test_an_answer_is_found_by_its_question_its_title_its_speaker_and_its_date(hermes, ask):
    hermes.turn(hermes.session(), "Which colour for the kitchen?", "Sage green.")
    for name, title in (("Rui", "Porto trip"), ("Inês", "Berlin trip"), ("Ada", "Faro trip")):
        hermes.row(hermes.session("telegram", chat=(name, name), title=title), "user", "I booked the hotel.")
        hermes.now += 40 * 86_400
    assert "Sage green." in snippets(ask("what was the colour of the kitchen"))[:2]
    for query in ("Berlin hotel", "what did Inês book?", "what did I book in August?"):
        assert next(hit for hit in ask(query) if hit["kind"] == "human")["sender"] == "Inês", query
    assert [hit["title"] for hit in ask("ines")] == ["Berlin trip"]


def test_a_chinese_question_is_taken_apart_and_a_chinese_word_is_not(hermes, ask):
    say(hermes, "仓库的租约续签两年", "库存数据", "今天天气很好")
    assert snippets(ask("我们关于仓库租约决定了什么？")) == snippets(ask("仓库租约")) == ["仓库的租约续签两年"]
    assert ask("数据库") == []


def test_neither_cron_lines_nor_tool_output_nor_one_conversation_fill_the_page(hermes, ask):
    say(hermes, "The disk was replaced.")
    hermes.now += 86_400
    long = hermes.session()
    for number in range(300):
        hermes.turn(hermes.session("cron"), "Check it.", "Disk usage is fine.")
        hermes.turn(long, f"Look at disk {number}", "Ok.", [("terminal", {"command": "df"}, "disk usage 40%")])
    assert "The disk was replaced." in snippets(ask("disk", limit=10))
    assert {hit["kind"] for hit in ask("disk", limit=10)} == {"human"}
    assert "The disk was replaced." in snippets(ask("disk usage", limit=20))
    paged = [
        (hit["message"], hit["kind"]) for start in range(0, 1000, 125) for hit in ask("disk", limit=125, offset=start)
    ]
    assert len(paged) == len(set(paged)) == 901


def test_an_old_answer_is_found_behind_many_newer_uses_of_each_of_its_words(hermes, ask, monkeypatch):
    monkeypatch.setattr(holders, "_SAID", 10)
    say(hermes, "backup of the server failed")
    for _ in range(25):
        hermes.now += 86_400
        say(hermes, "backup", "server", "failed", "nightly")
    for query in ("server backup failed", "why has the nightly server backup failed"):
        assert snippets(ask(query))[0] == "backup of the server failed"
    assert len(ask("server", limit=100)) == 26


def test_tool_output_is_reached_however_often_its_words_were_said(hermes, ask, monkeypatch):
    monkeypatch.setattr(holders, "_SAID", 10)
    for output in ("nightly server backup", "server", "backup"):
        hermes.turn(hermes.session(), "Look.", "Ok.", [("terminal", {}, output)])
    say(hermes, *["nightly", "server", "backup"] * 12)
    hits = ask("nightly server backup", limit=100)
    assert snippets(hits)[0] == "terminal nightly server backup" and not hits[0]["close"]
    assert len(hits) == 39 and sorted(snippets(hits[-2:])) == ["terminal backup", "terminal server"]


def test_a_word_that_only_another_bot_has_or_that_was_forgotten_is_taken_for_a_slip(hermes, profile, hermarium, ask):
    hermes.row(misspelt := hermes.session(), "user", "the warehose")
    say(profile("piccolo"), "the warehouse")
    assert snippets(ask("warehose")) == ["the warehose"]
    token = bearer(hermarium.json("token", "create", "ana", "--bot", "piccolo")["token"])
    assert snippets(ask("warehose", token)) == ["the warehouse"]
    hermarium.run("forget", "--session", misspelt, "--confirm")
    assert snippets(ask("warehose")) == ["the warehouse"]


def test_a_word_that_occurs_nowhere_gets_the_nearest_and_says_so(hermes, hermarium, ask):
    say(hermes, "The warehouse lease", "At least")
    for typed in ("warehose", "wraehouse", "warehoze", "wareho"):
        assert [hit["corrected"] for hit in ask(typed)] == [{typed: "warehouse"}]
    assert 'Nothing has "warehose", so this shows "warehouse".' in hermarium.run("search", "warehose", "lease").stderr
    assert ask("zebra") == ask("lease", until="2020-01-01") == []


def test_no_suggestion_comes_from_another_bot_or_from_what_was_forgotten(hermes, profile, hermarium, ask):
    hermes.row(secret := hermes.session(), "user", "the zanzibar account")
    say(profile("piccolo"), "the warehouse")
    assert ask("zanzibr") and ask("zanzi")
    token = bearer(hermarium.json("token", "create", "ana", "--bot", "piccolo")["token"])
    assert ask("warehose", token) and ask("zanzibr", token) == ask("zanzi", token) == []
    hermarium.run("forget", "--session", secret, "--confirm")
    assert ask("zanzibr") == ask("zanzi") == []


def test_an_owners_text_is_found_by_the_owner_alone_and_survives_a_rebuild(hermes, hermarium, vault, ask):
    say(hermes, "Hello")
    ask("hello")
    with vault.write() as transaction:
        [owner] = transaction.new_ids(1)
        text = ExtraText(owner, 1, "memory", "MEMORY.md", JUNE_22, "Ada is allergic", "/memory", owner_only=True)
        add_extra_text(transaction, text)
    hermarium.run("check", "--rebuild")
    assert [(hit["kind"], hit["url"]) for hit in ask("allergic")] == [("memory", "/apps/bots/b-default/memory")]
    token = bearer(hermarium.json("token", "create", "ana", "--bot", "default")["token"])
    assert ask("allergic", token) == ask("alergic", token) == ask("allergic", token, order="newest") == []
    with vault.write() as transaction:
        transaction.unindex([owner])
    assert ask("allergic") == []
