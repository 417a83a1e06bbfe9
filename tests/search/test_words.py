"""What counts as a word, and the strict order, on every engine."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermarium.search.hits import Search
from hermarium.vault import OWNER
from tests.support.homes import a_bit_of_everything

pytestmark = pytest.mark.usefixtures("each_engine")

FINDS = {
    "warehouse": [("title", "Warehouse lease")],
    "ARMAZEM pdf": [("file", "contrato armazém.pdf")],
    "caucao": [("human", "A caução é de três meses?")],
    "CAUC\u0327A\u0303O": [("human", "A caução é de três meses?")],
    '"de tres" mes*': [("human", "A caução é de três meses?")],
    "“de três”": [("human", "A caução é de três meses?")],
    '"tres de"': [],
    "cauc": [],
    "桂林": [("human", "去桂林修改docker配置")],
    "桂": [("human", "去桂林修改docker配置")],
    "林桂": [],
    "docker": [
        ("human", "去桂林修改docker配置"),
        ("tool", "terminal command: docker ps output: up beetles"),
    ],
    "beetles": [("tool", "terminal command: docker ps output: up beetles")],
    "inside": [("human", "NUL\ufffdinside")],
    "disk AND": [],
    '"point 3" fine': [("bot", "On point 3: fine.")],
    "": [],
}


def test_text_titles_tools_and_file_names_are_found_whatever_the_case_accents_or_script(hermes, hermarium):
    a_bit_of_everything(hermes)
    found = {
        query: [(hit["kind"], hit["snippet"]) for hit in hermarium.json("search", query, "--order", "newest")]
        for query in FINDS
    }
    assert found == FINDS
    ranked = {query: [(hit["kind"], hit["snippet"]) for hit in hermarium.json("search", query)] for query in FINDS}
    assert [query for query in FINDS if ranked[query] != FINDS[query]] == ["cauc", "disk AND", '"point 3" fine']


def test_a_hit_marks_its_words_and_links_to_its_message(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "filler " * 100 + "Die Straße in 東京", "Yes.")
    [hit] = hermarium.json("search", "strasse 東京")
    assert [hit["snippet"][start:end] for start, end in hit["marks"]] == ["Straße", "東京"]
    assert (hit["bot"], hit["session"]) == ("b-default", session)
    assert hit["url"].startswith(f"/apps/bots/b-default/history/conversations/2026-06/2026-06-22?at={hit['message']}")


def test_the_whole_of_a_huge_message_is_searchable_and_it_is_one_hit(hermes, hermarium):
    words = [f"w{number}" for number in range(60_000)]
    hermes.turn(hermes.session(), " ".join(["again", *words[:30_000], "again", *words[30_000:], "x" * 5000]), "Yes.")
    for query in ("again", "w59999", *(f'"{" ".join(words[at : at + 20])}"' for at in range(2100, 2250, 15))):
        [hit] = hermarium.json("search", query)
        assert query.strip('"') in hit["snippet"]


def test_a_phrase_is_found_however_often_its_words_came_before(hermes, hermarium):
    hermes.turn(hermes.session(), "我的书，" * 900 + "目的地", "the cat, " * 600 + "the end of the story")
    hits = {"目的地": 1, '"the end of the sto"*': 1, '"cat the end"': 1, '"the the"': 0, "的的": 0}
    assert {query: len(hermarium.json("search", query)) for query in hits} == hits


def test_a_phrase_is_found_just_where_its_words_stand_in_a_row(hermes, hermarium, vault):
    chance, session, words = random.Random(1), hermes.session(), ["red", "van", "door", "code", "ação"]
    said = {" ".join(chance.choices(words, k=chance.randint(2, 30))) for _ in range(15)}
    for text in said:
        hermes.row(session, "user", text, after=60)
        hermarium.run("sync")
    while vault.backend.merge_search():
        pass
    with vault.read(OWNER) as view:
        for phrase in map(" ".join, itertools.product(words, repeat=3)):
            assert len(Search(view, f'"{phrase}"').hits(20)) == sum(phrase in text for text in said), phrase


def test_hits_come_newest_first_in_pages_and_through_filters(profile, hermarium):
    root, piccolo = profile(), profile("piccolo")
    chat, terminal = piccolo.session("telegram"), root.session()
    for number in range(6):
        home, session = (piccolo, chat) if number % 2 else (root, terminal)
        home.now = max(root.now, piccolo.now) + (86_400 if number == 4 else 0)
        home.turn(session, f"tea {number}", "Noted.", [("brew", {"what": "tea"}, "done")] if number == 0 else [])
    hermarium.run("sync")
    with hermarium.app() as client:

        def found(**parameters):
            return "".join(
                hit["snippet"][-1]
                for hit in client.get("/api/search", params={"q": "tea", "order": "newest", **parameters}).json()
            )

        assert found() == "543210e"
        assert [found(limit=3, offset=offset) for offset in (0, 3, 6)] == ["543", "210", "e"]
        assert (found(bot="piccolo"), found(channel="cli", tools=False), found(role="tool")) == ("531", "420", "e")
        assert (found(since="2026-06-23"), found(until="2026-06-22", role="human")) == ("54", "3210")


def test_whatever_is_typed_is_a_valid_query(hermes, hermarium, vault):
    a_bit_of_everything(hermes)
    hermarium.run("sync")
    syntax = st.sampled_from(
        ["*", '"', "'", " ", "NEAR(", "OR", "-", ":", "&", "\\", "\0", "\ud800", "<->", "docker", "桂"]
    )

    @settings(max_examples=200)
    @given(st.lists(syntax | st.text(max_size=3)).map("".join))
    def finds_marked_hits(query):
        with vault.read(OWNER) as view:
            assert all(hit.marks for hit in Search(view, query, order="newest").hits(20))
            assert all(hit.marks or hit.close for hit in Search(view, query).hits(20))

    finds_marked_hits()
    assert hermarium.json("search", "-rf " + "word " * 10_000) == []


def test_escaped_json_is_searchable_even_with_text_after_it(hermes, hermarium):
    result = '{"output": "or\\u00e7amento \\u6570\\u636e\\u5e93 \\ud83d\\ude00"}\n\n[Tool loop warning: again]'
    hermes.turn(hermes.session(), "Go", "Done.", [("terminal", {}, result)])
    assert [len(hermarium.json("search", query)) for query in ("orçamento", "数据库", "😀")] == [1, 1, 1]


def test_files_are_found_by_name_whatever_the_case_and_accents(hermes, hermarium):
    names = ("ORÇAMENTO.csv", "other.csv")
    hermes.turn(
        hermes.session("telegram", chat=("1", "Ada")), "".join(hermes.document(name, b"1") for name in names), "Ok"
    )
    hermarium.run("sync")
    with hermarium.app() as client:
        for typed in ("orçamento", "ORCAM", "mento.c"):
            page = client.get("/apps/bots/b-default/history/files", params={"q": typed}).text
            assert "ORÇAMENTO.csv" in page and "other.csv" not in page
