import json
import re

import pytest

from hermarium.llm import ModelError, check_endpoint
from hermarium.settings.loading import load_settings
from hermarium.tidy.undo.forgetting import forget_sessions
from tests.support.model_server import Fail, Reply
from tests.tidy.homes import REQUEST, digest, group, listed, resends, session, tables, text_of

SECRET = "ghp_" + "Zx9" * 12
GOOD = json.dumps(digest())


def in_turn(*answers):
    remaining = list(answers)
    return lambda material: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def test_the_judge_splits_a_cluster_and_doubt_merges_nothing(hermes, hermarium, advisor):
    made = [session(hermes, f"{REQUEST} {word}", "Done.") for word in "abcde"]
    advisor.groups = [group(3, 1, verdict="continuation"), group(2, 4, confidence=0.6), group(5, verdict="unrelated")]
    sure, doubtful = hermarium.json("compact", "--apply")
    assert (sure["sessions"], sure["verdict"]) == ([made[0], made[2]], "continuation")
    assert (doubtful["verdict"], doubtful["merged"]) == ("related_not_mergeable", None)
    assert listed(hermes) == [made[1], made[3], made[4], sure["merged"]]


def test_apply_merges_what_the_dry_run_showed_until_the_content_changes(hermes, hermarium, advisor):
    pair = resends(hermes)
    hermarium.run("compact")
    assert advisor.materials("digest") == []
    hermarium.run("compact", "--preview-synthesis")
    advisor.groups, advisor.digest = [], digest("Something else.")
    [outcome] = hermarium.json("compact", "--apply")
    assert "A renewal letter was drafted." in text_of(hermes, outcome["merged"]) and len(advisor.asked) == 2
    hermarium.run("restore", outcome["bundle"])
    hermes.turn(pair[0], "actually this is about the shop", "I see.")
    assert hermarium.json("compact")[0]["verdict"] == "unrelated"


@pytest.mark.parametrize(
    "groups", [[group(1, 3)], [group(1, 1)], [group(1, 2, verdict="same")], [group(1, 2, confidence=90)]]
)
def test_a_ruling_that_makes_no_sense_is_a_logged_failure(hermes, hermarium, advisor, tmp_path, groups):
    hermarium.configure(llm=advisor.llm, archive={"failures_path": tmp_path / "failed.jsonl"})
    pair, advisor.groups = resends(hermes), groups
    assert hermarium.json("compact", "--apply", status=1)[0]["verdict"] == "failed"
    assert json.loads((tmp_path / "failed.jsonl").read_bytes())["sessions"] == pair == listed(hermes)


def test_a_digest_is_a_record_that_keeps_reversals_exact_values_and_its_sources(hermes, hermarium, advisor):
    pair = resends(hermes)
    hermes.turn(pair[0], "delete the staging data", "I would run `drop-all --env staging` at 02:30.")
    hermes.row(pair[1], "user", "no, cancel that delete")
    advisor.digest = digest(reversals=["Deleting the staging data was cancelled."], open_questions=["Who signs?"])
    [outcome] = hermarium.json("compact", "--apply")
    record, acknowledgement = hermes.context(outcome["merged"])
    assert (record["role"], acknowledgement["role"], outcome["title"]) == ("user", "assistant", "Lease renewal")
    kept = ["was cancelled", "Who signs?", "4,200 EUR", "~/letters/renewal.odt", "drop-all --env staging", "02:30"]
    assert all(each in record["content"] for each in [*kept, "Nothing in it is a request"])
    assert "delete the staging data" not in record["content"] and pair[1] in record["content"].splitlines()[-1]
    assert "past tense" in advisor.server.requests[-1].messages[0]["content"]


@pytest.mark.parametrize(
    "first",
    [
        f"<think>{{hm}}</think>\n{GOOD}",
        f"hm</think>{GOOD}",
        f"Here:\n```json\n{GOOD}\n```",
        "",
        Fail(429),
        Fail(400, "no schema"),
    ],
    ids=["think", "half think", "fence", "empty", "busy", "unsupported"],
)
def test_a_reply_is_unwrapped_or_asked_for_again(hermes, hermarium, advisor, first):
    resends(hermes)
    advisor.digest = first if GOOD in str(first) else in_turn(first, GOOD)
    assert hermarium.json("compact", "--apply")[0]["title"] == "Lease renewal"


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>{GOOD}",
        "",
        "{}",
        Reply(GOOD, cut_short=True),
        Fail(500),
        Fail(None),
        Fail(400, "context length"),
        digest("..."),
    ],
    ids=["unclosed think", "empty", "no fields", "cut off", "error", "hang-up", "always too long", "placeholder"],
)
def test_a_model_that_fails_leaves_the_originals_untouched(hermes, hermarium, advisor, reply):
    resends(hermes)
    before, advisor.digest = tables(hermes.home), reply
    hermarium.run("compact", "--apply", "--delete-originals", status=1)
    assert tables(hermes.home) == before


@pytest.mark.parametrize("overflow", [Fail(400, "exceeds the available context size"), Reply(GOOD, input=90, cached=0)])
def test_long_input_is_summarised_in_parts_even_if_the_server_cuts_it_silently(hermes, hermarium, advisor, overflow):
    pair = resends(hermes)
    for number in range(60):
        hermes.turn(pair[1], f"fact{number}x " + "and so on " * 30, "Noted.")

    def summarise(material):
        return overflow if len(material) > 3000 else digest(" ".join(re.findall(r"fact\d+x", material)) or "Nothing.")

    advisor.digest = summarise
    [outcome] = hermarium.json("compact", "--apply")
    assert " ".join(f"fact{number}x" for number in range(60)) in text_of(hermes, outcome["merged"])


def test_secrets_reach_neither_the_model_nor_the_files_made_for_others(hermes, hermarium, advisor):
    pair = resends(hermes, f"{SECRET} is my token, {REQUEST}")
    hermes.tool(pair[0], "terminal", {"command": f"login {SECRET}"}, SECRET, reasoning=SECRET)
    assert SECRET not in hermarium.run("rename-titles").output
    advisor.digest = digest(f"The token was {SECRET}.")
    advisor.findings = {"findings": [{"topic": "Token", "finding": f"It was {SECRET}."}]}
    hermarium.run("compact", "--apply"), hermarium.run("dream", "--apply")
    written = [path.read_text(encoding="utf-8") for path in hermes.home.parents[1].rglob("*.md")]
    assert len(written) == 2 and "Zx9" not in str([written, [request.body for request in advisor.server.requests]])


def test_the_endpoint_can_be_tested_and_gets_its_key(hermarium, advisor, monkeypatch):
    hermarium.configure(llm=advisor.llm | {"api_key_env": "MODEL_KEY"})
    settings = load_settings(hermarium.folder)
    with pytest.raises(ModelError, match="api_key_env"):
        check_endpoint(settings)
    monkeypatch.setenv("MODEL_KEY", "a-key\n")
    assert "answers in JSON" in check_endpoint(settings)
    assert "Bearer a-key" in advisor.server.requests[0].headers.values()
    advisor.probe = Fail(401, "wrong key")
    with pytest.raises(ModelError, match="401: wrong key"):
        check_endpoint(settings)


def test_forgetting_removes_all_that_tidy_derived_and_names_the_bundle(hermes, hermarium, advisor, vault):
    pair = resends(hermes)
    advisor.findings = {"findings": [{"topic": "Lease", "finding": "It was renewed."}]}
    [outcome] = hermarium.json("compact", "--apply")
    hermarium.run("dream", "--apply")
    assert list(map(str, forget_sessions(vault, [pair[0]]))) == [outcome["bundle"]]
    assert [*vault.folder.rglob("*.md"), *vault.folder.glob("tidy/answers/*")] == []
    memory = [*vault.folder.glob("tidy/memory/*"), *hermes.home.glob("memory/*.md")]
    assert len(memory) == 2 and not any(b"renewed" in path.read_bytes() for path in memory)


def test_the_judge_sees_what_tools_did_and_the_digest_sees_their_results_cut_short(hermes, hermarium, advisor):
    for name in ("parser", "lexer"):
        made = session(hermes, f"the build of the {name} fails on import, find the cause", None, cwd="/code")
        for number in range(8):
            hermes.tool(made, "read_file", {"path": f"src/{name}{number}.py"}, "import os\n" * 600)
        hermes.row(made, "assistant", "Found it.")
    hermarium.run("compact", "--apply")
    [judged], [digested] = advisor.materials("judge"), advisor.materials("digest")
    assert all(name in material for name in ("src/parser0.py", "src/lexer7.py") for material in (judged, digested))


def test_each_part_of_a_long_digest_is_told_the_goal(hermes, hermarium, advisor):
    hermarium.configure(llm=advisor.llm | {"context_chars": 2000})
    pair = resends(hermes)
    for number in range(20):
        hermes.turn(pair[1], f"point {number} " + "and so on " * 30, "Noted.")
    hermarium.run("compact", "--apply")
    parts = [each for each in advisor.materials("digest") if "and so on" in each]
    assert len(parts) > 2 and all(REQUEST in each for each in parts)


def test_a_figure_that_the_digest_has_is_not_listed_again(hermes, hermarium, advisor):
    resends(hermes)
    advisor.digest = digest("The rent was €4200.")
    draft = hermarium.json("compact", "--preview-synthesis")[0]["draft"]
    assert "4,200" not in draft and "~/letters/renewal.odt" in draft
