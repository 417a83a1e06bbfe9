import io
import json
import re
import zipfile
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from hermarium.history.transcripts import safe_name

TRANSCRIPT = "Conversation History/June 2026/Conversation - 22-06-2026.md"
SECRET = "sk-" + "A1b2C3d4" * 4


@pytest.fixture
def history(hermes):
    first = hermes.session("telegram", chat=("1", "Ana"), title="The lease")
    answer = hermes.cache("documents", "answer.txt", b"out")
    hermes.turn(first, hermes.document("lease.pdf", b"in") + "Is it fair?", f"No.\nMEDIA:{answer}")
    hermes.now += 86_400
    second = hermes.session()
    hermes.turn(second, "next day", "indeed")
    return first, second


def tree_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_markdown_is_a_tree_of_transcripts_that_link_their_files(history, hermarium, tmp_path):
    hermarium.run("export", "default", "--format", "markdown", "--out", tmp_path / "out")
    tree = tree_of(tmp_path / "out")
    assert set(tree) == {
        TRANSCRIPT,
        TRANSCRIPT.replace("22", "23"),
        "Input/Files History/June 2026/22-06-2026/lease.pdf",
        "Output/Files History/June 2026/22-06-2026/answer.txt",
    }
    transcript = tree[TRANSCRIPT].decode()
    assert "**Ana** · 09:00\n\n> Is it fair?" in transcript
    assert "MEDIA" not in transcript
    linked = [(tmp_path / "out" / TRANSCRIPT).parent / unquote(link) for link in re.findall(r"\]\((.*)\)", transcript)]
    assert [path.read_bytes() for path in linked] == [b"in", b"out"]
    with hermarium.app() as client:
        archive = zipfile.ZipFile(io.BytesIO(client.get("/api/bots/b-default/export?format=markdown").content))
    assert {name: archive.read(name) for name in archive.namelist()} == tree


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ('a<b>:"c|?*.txt', "a_b___c___.txt"),
        ("..\\../up", ".._.._up"),
        ("..", "file"),
        ("CON.txt", "_CON.txt"),
        ("lpt1", "_lpt1"),
        ("trailing. ", "trailing"),
        ("报告 1.pdf", "报告 1.pdf"),
        ("报" * 200 + ".pdf", "报" * 33 + ".pdf"),
    ],
)
def test_names_are_valid_on_windows(name, safe):
    assert safe_name(name) == safe


def test_files_whose_names_clash_are_all_kept(hermes, hermarium, tmp_path):
    session = hermes.session()
    for name in ("a?.txt", "a*.txt", "A_.txt"):
        hermes.row(session, "user", hermes.document(name, name.encode()) + "see")
    hermarium.run("export", "default", "--format", "markdown", "--out", tmp_path / "out")
    files = tree_of(tmp_path / "out/Input/Files History/June 2026/22-06-2026")
    assert files == {"a_.txt": b"a?.txt", "a_ (2).txt": b"a*.txt", "A_ (3).txt": b"A_.txt"}


def test_markup_stays_text_in_a_markdown_viewer(hermes, hermarium, tmp_path):
    session = hermes.session(title="<b>title</b> ![x](http://a/b)")
    hermes.turn(session, "````\r<script>alert(1)</script>\r![x](http://a/b)", "```\nnever closed")
    hermes.turn(session, "*still* read", "yes", [("<i>", {}, "")])
    hermarium.run("export", "default", "--format", "markdown", "--out", tmp_path)
    viewed = MarkdownIt("commonmark").render((tmp_path / TRANSCRIPT).read_text(encoding="utf-8"))
    assert re.findall("<(?:b|i|img|script)[ >]", viewed) == []
    assert "&lt;script&gt;" in viewed
    assert "<em>still</em>" in viewed


def test_a_day_or_a_conversation_can_be_exported_alone(history, hermarium, tmp_path):
    first, second = history
    day = hermarium.json("export", "default", "--day", "2026-06-23")
    assert ([each["id"] for each in day["conversations"]], len(day["messages"]), day["files"]) == ([second], 2, [])
    hermarium.run("export", "default", "--session", first, "--out", tmp_path / "one.json")
    one = json.loads((tmp_path / "one.json").read_bytes())
    assert ([each["date"] for each in one["transcripts"]], len(one["files"])) == (["2026-06-22"], 2)
    assert "Nothing was said" in hermarium.run("export", "default", "--day", "2026-01-01", status=1).stderr
    assert "needs --out" in hermarium.run("export", "default", "--format", "html", status=2).stderr


def test_the_shared_page_stands_alone_and_masks_secrets(hermes, hermarium, tmp_path):
    session = hermes.session("telegram", chat=("1", f"chat {SECRET}"), title=f"key {SECRET}")
    said = hermes.document(f"{SECRET}.txt", SECRET.encode()) + f"use {SECRET}" + hermes.image(b"picture")
    hermes.turn(session, said, "long " * 5000 + SECRET, [("shell", {"password": "hunter 22"}, f"echo\n{SECRET}")])
    hermes.row(session, "assistant", "ok", reasoning=f"saw {SECRET}")
    hermarium.run("export", "default", "--format", "html", "--session", session, "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert SECRET[:12] not in page
    assert "hunter" not in page
    assert "long [REDACTED]" in page
    assert set(re.findall('(?:src|href)="([^"]*)"', page)) == {"data:image/png;base64,cGljdHVyZQ=="}
    assert SECRET in hermarium.run("export", "default").stdout


def test_a_lost_file_is_named_and_the_rest_is_written(history, hermarium, vault, tmp_path):
    lost = next(file for file in hermarium.json("export", "default")["files"] if file["name"] == "lease.pdf")
    vault.blobs.delete(lost["checksum"])
    result = hermarium.run("export", "default", "--format", "markdown", "--out", tmp_path / "out", status=1)
    assert "lease.pdf" in result.stderr
    assert len(tree_of(tmp_path / "out")) == 3


def test_an_export_holds_only_what_its_filter_admits(hermes, hermarium):
    group, private = hermes.session("telegram", chat=("-5", "Crew")), hermes.session("telegram", chat=("7", "Ana"))
    hermes.turn(group, hermes.document("plan.pdf", b"plan") + "[Rui] The crane", "Booked.")
    hermes.turn(private, hermes.document("salary.pdf", b"salary") + "My salary", "Noted.")
    hermes.turn(hermes.session("subagent", parent_session_id=group), "Hidden brief", "Hidden answer")
    by_command = hermarium.json("export", "default", "--day", "2026-06-22", "--channel", "telegram", "--chat", "-5")
    assert [len(by_command[part]) for part in ("conversations", "messages", "files")] == [1, 2, 1]
    with hermarium.app() as client:
        for form in ("bundle", "html", "jsonl"):
            asked = {"format": form, "day": "2026-06-22", "lane": "chat", "channel": "telegram", "chat": "-5"}
            text = client.get("/api/bots/b-default/export", params=asked).text
            assert ["crane" in text, "salary" in text, "Hidden" in text] == [True, False, False]


def test_jsonl_has_one_conversation_a_line_in_the_chat_format(hermes, hermarium):
    hermes.turn(first := hermes.session(title="Disk"), "Is it full?", "No.", [("terminal", {"command": "df"}, "40%")])
    hermes.turn(second := hermes.compress(first, "So far.", head=0, tail=1, rotate=True), "Mistake", "Oh.")
    hermes.undo(second)
    hermes.turn(second, "Thanks", "Welcome.")
    [line] = map(json.loads, hermarium.run("export", "default", "--format", "jsonl").stdout.splitlines())
    assert [(each["role"], each["content"]) for each in line["messages"]] == [
        *(("user", "Is it full?"), ("assistant", ""), ("tool", "40%"), ("assistant", "No.")),
        *(("user", "Thanks"), ("assistant", "Welcome.")),
    ]
    assert line["messages"][1]["tool_calls"][0]["id"] == line["messages"][2]["tool_call_id"]


def test_no_export_or_json_passes_a_terminal_control_and_markdown_says_what_was_replied_to(hermes, hermarium, tmp_path):
    session, hostile = hermes.session("telegram", chat=("7", "Ana")), "\x1b[2J \x9b2J \u202e"
    hermes.turn(session, f'[Replying to: "The lease"]\n\n{hostile}', "Fine.")
    hermes.compress(session, "So far.", head=0, tail=1)
    hermarium.run("export", "default", "--format", "markdown", "--out", tmp_path / "out")
    [markdown] = [path.read_text(encoding="utf-8") for path in (tmp_path / "out").rglob("*.md")]
    shown, bundle = hermarium.run("show", session, "--json").stdout, hermarium.run("export", "default").stdout
    assert not set("\x1b\x9b\u202e") & set(markdown + shown + bundle)
    assert json.loads(shown)["messages"][0]["text"] == hostile
    assert ("Replying to: The lease" in markdown, "**Summary of earlier turns**" in markdown) == (True, True)
