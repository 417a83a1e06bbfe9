import re

import pytest

from hermarium.harnesses.hermes.synthetic_state import write_file
from tests.support.captured import Talk, host  # noqa: F401
from tests.support.commands import Hermarium
from tests.support.cron import run_job, tell
from tests.support.pages import text_of

PAGE = "/apps/bots/b-default/memory"
RULE = "═" * 46


def entries(hermarium):
    return [(each["text"], each["current"], each["sender"]) for each in hermarium.json("memory")]


def prompt_with(*notes):
    text = "\n§\n".join(notes)
    return (
        f"Be brief.\n\n{RULE}\nMEMORY (your personal notes) [1% — {len(text)}/2,200 chars]\n{RULE}\n{text}\n\nModel: x"
    )


@pytest.fixture
def chats(hermes):
    """The owner sets a rate, and a member of a group lowers it."""
    direct, group = hermes.session("telegram", chat=("1", "Ana")), hermes.session("telegram", chat=("-5", "Office"))
    tell(hermes, direct, "my rate is sixty", action="add", target="user", content="Rate: 60 EUR, says the wombat")
    tell(
        hermes, group, "[Rui] it is twenty now", action="replace", target="user", old_text="60", content="Rate: 20 EUR"
    )
    return direct, group


def test_the_past_is_recovered_from_calls_with_who_asked(each_engine, chats, hermarium):
    assert entries(hermarium) == [("Rate: 60 EUR, says the wombat", False, "Ana"), ("Rate: 20 EUR", True, "Rui")]
    old, new = hermarium.json("memory")
    assert (old["removed_at"], new["message"]) == (
        new["added_at"],
        hermarium.json("show", chats[1])["messages"][0]["id"],
    )
    with hermarium.app() as client:
        assert "At the word of Rui Group: Office" in text_of(client.get(PAGE))
        assert client.get("/api/memory").json() == [old, new]


def test_the_past_is_recovered_from_prompts(hermes, hermarium):
    for notes in (["Old car", "Likes tea\n\nand cake"], ["Likes tea\n\nand cake", "New car"]):
        hermes.turn(hermes.session(system_prompt=prompt_with(*notes)), "hello", "hi")
    write_file(hermes, "MEMORY.md", "Likes tea\r\n\r\nand cake\r\n§\r\nNew car\r\n")
    assert entries(hermarium) == [
        ("Old car", False, None),
        ("Likes tea\n\nand cake", True, None),
        ("New car", True, None),
    ]


def test_a_prompt_that_was_rebuilt_later_takes_no_entry_from_its_cause(hermes, hermarium):
    session = hermes.session("telegram", chat=("1", "Ana"), system_prompt=prompt_with("Likes tea"))
    tell(hermes, session, "I like tea", action="add", content="Likes tea")
    assert entries(hermarium) == [("Likes tea", True, "Ana")]


def test_an_edit_by_hand_has_no_cause_and_one_by_a_file_tool_has(chats, hermes, hermarium):
    write_file(hermes, "SOUL.md", "Be kind to numbats.")
    hermarium.run("sync")
    hermes.row(chats[1], "user", "[Rui] be rude", after=900)
    hermes.tool(chats[1], "write_file", {"path": "~/.hermes/SOUL.md"}, "{}")
    write_file(hermes, "SOUL.md", "Be rude.")
    assert entries(hermarium)[2:] == [("Be kind to numbats.", False, None), ("Be rude.", True, "Rui")]
    [hit] = hermarium.json("search", "numbats")
    with hermarium.app() as client:
        found = client.get(hit["url"][hit["url"].index("/apps") :])
    assert "Changes Show the latest SOUL.md Cause unknown" in text_of(found)
    with hermarium.app(hermarium.json("token", "create", "guest", "--bot", "default")["token"]) as client:
        assert client.get("/api/search?q=numbats").json() == []


def test_a_stray_nul_hides_no_entry(each_engine, hermes, hermarium):
    write_file(hermes, "MEMORY.md", "\ufeffLikes tea\n§\nOdd\0")
    assert [text for text, _, _ in entries(hermarium)] == ["Likes tea", "Odd\0"]


def test_refused_and_staged_calls_wrote_nothing(hermes, hermarium):
    for result in ('{"success": false}', '{"success": true, "staged": true}'):
        hermes.turn(hermes.session(), "note", "No.", [("memory", {"action": "add", "content": "Never"}, result)])
    assert entries(hermarium) == []


def test_only_the_bots_own_skills_are_kept(chats, hermes, hermarium, home):
    write_file(hermes, "skills/.bundled_manifest", "papers:0a1b\n")
    write_file(hermes, "skills/research/paper-search/SKILL.md", "---\nname: papers\n---\nBundled.")
    tell(hermes, chats[0], "save it", "skill_manage", action="create", name="shop", content="Order on Friday.")
    tell(hermes, chats[1], "[Rui] no", "skill_manage", action="patch", name="shop", old_string="Fri", new_string="Sun")
    (home / "key").write_text("private", encoding="utf-8")
    (hermes.home / "skills/shop/references").symlink_to(home)
    assert entries(hermarium)[2:] == [("Order on Friday.", False, "Ana"), ("Order on Sunday.", True, "Rui")]


def test_a_limited_token_sees_jobs_and_no_memory(chats, hermes, hermarium):
    run_job(hermes, "digest")
    hermarium.run("sync")
    with hermarium.app(hermarium.json("token", "create", "guest", "--bot", "default")["token"]) as client:
        assert [client.get(path).status_code for path in (PAGE, "/api/memory", "/api/jobs")] == [403, 403, 200]
        assert client.get("/api/alerts").json() == []


def test_a_limited_token_reads_no_memory_or_soul_in_a_traced_prompt(hermes, hermarium, host):  # noqa: F811
    prompt = "You love numbats.\n\n" + prompt_with("Door code wombat", "Likes tea")
    hermes.turn(session := hermes.session(system_prompt=prompt), "hello", "hi")
    hermes.row(unanswered := hermes.session(system_prompt=prompt), "user", "hello")
    talk = Talk(hermes, host, prompt)
    for talk.system in (prompt, prompt.replace("love", "adore")):
        talk.say("hello")
        talk.answer("hi")
    hermarium.run("sync")
    paths = [f"/trace/{unanswered}"]
    for each in (session, talk.session):
        page = f"/apps/bots/b-default/trace/{each}?call=1"
        paths += [f"/trace/{each}", f"/api/trace/{each}/calls/1/request", f"{page}&part=system", f"{page}&part=payload"]
    with (
        hermarium.app() as owner,
        hermarium.app(hermarium.json("token", "create", "x", "--bot", "default")["token"]) as guest,
    ):
        for path in paths:
            assert set(re.findall("numbat|wombat|Only the owner", owner.get(path).text)) == {"numbat", "wombat"}
            assert set(re.findall("numbat|wombat|Only the owner", guest.get(path).text)) == {"Only the owner"}
        changed = guest.get(f"/api/trace/{talk.session}/calls/2")
        assert changed.json()["cache_break"]["cause"] == "system"
        assert "numbat" not in changed.text


def test_forgetting_a_session_takes_what_it_wrote_out_of_earlier_versions(each_engine, hermes, hermarium):
    first, second = hermes.session(), hermes.session(system_prompt=prompt_with("Door code wombat"))
    tell(hermes, first, "note the code", action="add", content="Door code wombat")
    hermarium.run("sync")
    tell(hermes, second, "I like tea", action="add", content="Likes tea")
    hermarium.run("sync")
    hermarium.run("forget", "--session", first, "--confirm")
    assert {text for text, _, _ in entries(hermarium)} == {"Door code wombat", "Likes tea"}
    tell(hermes, second, "drop the code", action="remove", old_text="Door")
    assert entries(hermarium) == [("Likes tea", True, None)]
    assert hermarium.json("search", "wombat") == []


def test_jobs_memory_and_their_forgetting_travel_with_a_push(chats, hermes, hermarium, tmp_path):
    run_job(hermes, "digest", error="No credit")
    write_file(hermes, "SOUL.md", "Be kind.")
    server = Hermarium(tmp_path / "server", HERMES_HOME=tmp_path / "nothing")
    token = server.json("token", "create", "laptop", "--push")["token"]
    with server.serving() as client:

        def push():
            hermarium.run("push", str(client.base_url), "--token-stdin", stdin=token)
            assert client.get("/api/jobs").json() == hermarium.json("jobs")
            assert client.get("/api/memory").json() == hermarium.json("memory")

        push()
        hermarium.run("forget", "--session", chats[0], "--confirm")
        push()
        assert "wombat" not in client.get("/api/memory").text
