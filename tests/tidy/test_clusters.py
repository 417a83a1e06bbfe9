import pytest

from hermarium.tidy.grouping.conversations import conversations
from hermarium.tidy.grouping.similarity import scored_pairs
from hermarium.vault import OWNER
from tests.support import JUNE_22
from tests.support.agents import ClaudeCode
from tests.tidy.homes import DAY, REQUEST, resends, session

ANSWER = "Here is the letter, which asks for five more years."
DISK = "how much disk space is left on the server"
PREAMBLE = "You are my strict chess coach. Keep it short and never flatter me."


def clustered(hermarium, *options):
    return [set(each["sessions"]) for each in hermarium.json("cluster", *options)]


def proposed(hermarium):
    return [each["sessions"] for each in hermarium.json("compact") if each["verdict"] == "duplicate"]


def test_work_that_goes_on_in_other_words_is_clustered_in_any_script(hermes, hermarium):
    openings = [
        ("Die Heizung zeigt Fehler F28", "Die Zündung der Therme schlägt fehl."),
        ("京都の旅館を予約したい", "嵐山の旅館に空きがあります。"),
        ("почему не собирается прошивка клавиатуры", "Обновите компилятор прошивки."),
    ]
    sequels = [
        ("Therme läuft wieder, was kosten neue Zündelektroden?", "Etwa vierzig Euro."),
        ("嵐山まではどう行きますか", "電車で旅館の近くまで行けます。"),
        ("клавиатура теперь не видна по usb", "Залейте прошивку заново."),
    ]
    firsts, seconds = ([session(hermes, *lines, after=DAY) for lines in part] for part in (openings, sequels))
    assert sorted(map(sorted, clustered(hermarium))) == sorted(map(list, zip(firsts, seconds, strict=True)))


def test_a_folder_and_a_near_time_cluster_sessions_with_no_word_in_common(hermes, hermarium):
    pair = {
        session(hermes, "plot rainfall", "Saved.", cwd="/thesis"),
        session(hermes, "加上图例", "好了", cwd="/thesis"),
    }
    session(hermes, "boil an egg", "Seven minutes.", cwd="/kitchen")
    assert clustered(hermarium) == [pair]


def test_a_cluster_has_one_profile_and_at_most_one_chat(profile, hermarium):
    root, other = profile(), profile("piccolo")
    ana, rui = (set(resends(root, source="telegram", chat=chat)) for chat in [("1", "Ana"), ("2", "Rui")])
    terminal, elsewhere = session(root, REQUEST, ANSWER), set(resends(other))
    found = clustered(hermarium)
    assert len(found) == 3 and elsewhere in found and (ana | {terminal} in found or rui | {terminal} in found)
    assert clustered(hermarium, "--bot", "piccolo") == [elsewhere]


def test_no_cluster_outgrows_the_limit(hermes, hermarium):
    made = {session(hermes, REQUEST, ANSWER) for _ in range(20)}
    found = clustered(hermarium)
    assert max(map(len, found)) == 8 and set().union(*found) == made


def test_cron_runs_and_subagents_are_neither_merged_nor_sent_to_a_model(hermes, hermarium, advisor):
    with hermes.database:
        for _ in range(200):
            session(hermes, "check every disk and report changes", "All is well.", source="cron")
    resends(hermes, "read the log and summarise its errors", source="subagent")
    pair = resends(hermes)
    assert [each["sessions"] for each in hermarium.json("compact", "--apply")] == [pair]
    hermarium.run("rename-titles", "--apply")
    assert not any("disk" in material or "errors" in material for _, material in advisor.asked)


@pytest.mark.parametrize("glob", ["~/secret", "~/secret/", "~/secret/**", "*/secret/*", "secret", "~/s*/plans"])
def test_a_protected_folder_is_left_out(hermes, hermarium, home, glob):
    resends(hermes, cwd=str(home / "secret" / "plans"))
    pair = resends(hermes, cwd=str(home / "secretary"))
    hermarium.configure(clustering={"protected_path_globs": [glob]})
    assert clustered(hermarium) == [set(pair)]


def test_a_compression_chain_is_one_conversation(hermes, hermarium):
    first = session(hermes, REQUEST, ANSWER, *["more", "Done."] * 5)
    later = hermes.compress(first, "A letter was drafted.", rotate=True)
    assert clustered(hermarium) == []
    again = session(hermes, REQUEST, None)
    assert clustered(hermarium) == [{first, later, again}]


def test_each_conversation_is_compared_with_a_bounded_number_of_others(hermes, hermarium, vault):
    with hermes.database:
        for number in range(400):
            session(hermes, f"{REQUEST} {number}", ANSWER)
    hermarium.run("sync")
    with vault.read(OWNER) as view:
        assert 400 < len(scored_pairs(conversations(view))) < 400 * 12


@pytest.mark.parametrize(
    ("first", "second", "after"),
    [
        ((REQUEST, ANSWER), (REQUEST, "Another wording of it."), 600),
        ((REQUEST, None, "hello??"), (REQUEST, ANSWER), 3 * DAY),
        ((REQUEST, "I will start by"), (f"sorry, again: {REQUEST.upper()}!", ANSWER), 60),
        ((REQUEST.replace("renewal", "renweal"), None), (REQUEST, ANSWER), 60),
        (("hi", "Hello!", REQUEST, None), (REQUEST, ANSWER), 60),
        ((REQUEST, ANSWER), (f"again: {REQUEST}", "Another wording of it."), 60),
        ((REQUEST, "I will start by"), (REQUEST, ANSWER), 36_000),
        (("仓库的租约五月到期，帮我写续租信", "好的，我先"), ("仓库的租约五月份到期，帮我写续租信", "写好了。"), 60),
        ((REQUEST, ANSWER, "sign it", "Signed."), (REQUEST, ANSWER, "post it", "Posted."), 60),
        (("仓库的租约五月到期，帮我写续租信", None), ("仓库的租约五月到期, 帮我写续租信。", "写好了。"), 60),
    ],
)
def test_a_plain_resend_is_proposed_without_a_model(hermes, hermarium, first, second, after):
    pair = [session(hermes, *first), session(hermes, *second, after=after)]
    assert proposed(hermarium) == [pair]


@pytest.mark.parametrize(
    ("first", "second", "fields"),
    [
        ((REQUEST, ANSWER), (REQUEST, ANSWER), {"cwd": "/another/folder"}),
        ((REQUEST, ANSWER), (REQUEST, ANSWER), {"source": "telegram", "chat": ("1", "Ana")}),
        (("what is the weather like today", "Rain."), ("what is the weather like today", "Rain."), {"after": DAY}),
        ((DISK, "80 GB free"), (DISK, "Only 2 GB free"), {"after": 36_000}),
        ((DISK, "80 GB free"), (DISK, "Only 2 GB are free."), {"after": 36_000}),
        ((DISK, "Plenty."), (DISK, "Hardly any."), {"after": 3600}),
        ((REQUEST, ANSWER), (f"staging: {REQUEST}", ANSWER), {}),
        (("仓库的租约五月到期，帮我写续租信", None), ("仓库的租约五月不到期，帮我写续租信", "好。"), {}),
        ((REQUEST, None), (REQUEST.replace("May", "June"), ANSWER), {}),
        (("write a birthday card for Maria", None), ("write a birthday card for Mario", ANSWER), {}),
        (("how much is 1.5 times 12+7", None), ("how much is 15 times 12*7", ANSWER), {}),
        ((REQUEST, ANSWER), (f"{REQUEST} for the shop", ANSWER), {}),
        (("hi", "Hello!", "fix my bike", "Oil it."), ("hi", "Hello!", "boil an egg", "Seven minutes."), {}),
        ((PREAMBLE, "Understood.", "what is a pin", ANSWER), (PREAMBLE, "Understood.", "and a fork", ANSWER), {}),
        ((f"{PREAMBLE} What is a pin?", None), (f"{PREAMBLE} What is a fork?", ANSWER), {}),
        (("on staging", "OK.", REQUEST, ANSWER), ("on production", "OK.", REQUEST, ANSWER), {}),
    ],
)
def test_a_lookalike_is_not_proposed_without_a_model(hermes, hermarium, first, second, fields):
    session(hermes, *first)
    session(hermes, *second, **fields)
    assert proposed(hermarium) == []


def test_the_same_words_about_another_file_are_no_resend(hermes, hermarium):
    for content in (b"first lease", b"second lease"):
        session(hermes, hermes.document("lease.pdf", content) + REQUEST, ANSWER)
    assert proposed(hermarium) == []


def test_chats_that_an_old_hermes_forgot_are_taken_for_different_ones(hermes, hermarium):
    resends(hermes, source="telegram")
    assert clustered(hermarium) == []


def test_another_harness_clusters_with_no_hermes_and_a_merge_says_what_it_lacks(hermarium, home):
    claude = ClaudeCode(home, JUNE_22, "/office")
    for name in ("first", "second"):
        claude.turn(claude.start(name=name), REQUEST, "Drafted.")
    hermarium.configure(sources=claude.settings)
    assert [cluster["sessions"] for cluster in hermarium.json("cluster")] == [["first", "second"]]
    assert "target_profile" in hermarium.json("compact", "--apply", status=1)[0]["error"]
