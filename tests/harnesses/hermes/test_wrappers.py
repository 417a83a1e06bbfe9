"""What Hermes wraps around a person's words becomes fields, and what it says itself becomes a notice."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermarium.harnesses.hermes.deliveries import split_deliveries
from hermarium.harnesses.hermes.parser import HermesParser
from hermarium.model import Chat, Row, Session

GROUP, DIRECT = ("-100", "Site crew"), ("1001", "Ana")
CACHE = "/home/user/.hermes/cache"
DOCUMENT = f"{CACHE}/documents/doc_0123456789ab_"
STEER = "[OUT-OF-BAND USER MESSAGE — delivered mid-turn]\nStop that\n[/OUT-OF-BAND USER MESSAGE]"


def read(hermes, hermarium, content, chat=DIRECT, role="user", **columns):
    session = hermes.session("telegram", chat=chat)
    hermes.row(session, role, content, **columns)
    return hermarium.json("show", session)["messages"]


@pytest.mark.parametrize(
    ("chat", "content", "text", "sender", "reply_to"),
    [
        (DIRECT, "[urgent] call me", "[urgent] call me", "Ana", None),
        (GROUP, "[Rui] [urgent] call me", "[urgent] call me", "Rui", None),
        (GROUP, '[Replying to: "On\n"Tuesday"."]\n\n[美玲] 多少钱？', "多少钱？", "美玲", 'On\n"Tuesday".'),
        (GROUP, "[Rui|5550002]\nOverheard", "Overheard", "Rui", None),
        (DIRECT, '[Replying to your previous message: "Hi"]\n\nYes', "Yes", "Ana", "Hi"),
        (DIRECT, STEER, "Stop that", "Ana", None),
        (DIRECT, "Typed\n\n<memory-context>\nrecalled\n</memory-context>", "Typed", "Ana", None),
        (DIRECT, "What does [CONTEXT COMPACTION mean?", "What does [CONTEXT COMPACTION mean?", "Ana", None),
    ],
)
def test_a_persons_words_are_free_of_wrappers(hermes, hermarium, chat, content, text, sender, reply_to):
    [message] = read(hermes, hermarium, content, chat)
    assert (message["role"], message["text"], message["sender"], message["reply_to"]) == (
        "human",
        text,
        sender,
        reply_to,
    )


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (
            f"[The user sent a document: 'a_b.pdf'. The file is saved at: {DOCUMENT}a]b.pdf. "
            "Ask the user what to do.]\n\nHere",
            "a]b.pdf",
        ),
        (
            f"[The user sent a text document: 'n.txt'. Included below. The file is also saved at: {DOCUMENT}n.txt]\n\n"
            "[Content of n.txt]:\nbody\n\nHere",
            "n.txt",
        ),
        (f"[The user sent a voice message: {CACHE}/audio/audio_1.ogg (duration: 0:04)]\n\nHere", "audio_1.ogg"),
        (
            f"[The user sent a video attachment: 'v.mp4'. It is saved at: {CACHE}/videos/v.mp4. "
            "Its content is not inlined.]\n\nHere",
            "v.mp4",
        ),
        (
            "[The user sent an image~ Here's what I can see:\nA [red] square]\n"
            f"[For more, use image_url: {CACHE}/images/i.jpg ~]\n\nHere",
            "i.jpg",
        ),
        (f"[User sent a file: {CACHE}/documents/f.zip]\nHere", "f.zip"),
        (f"Here\n\n[image 'p.jpg' saved at: {CACHE}/images/p.jpg]", "p.jpg"),
    ],
)
def test_a_file_note_becomes_a_file(hermes, hermarium, content, name):
    [message] = read(hermes, hermarium, content)
    assert (message["text"], [(file["name"], file["missing"]) for file in message["files"]]) == (
        "Here",
        [(name, "expired")],
    )


def test_an_inlined_document_is_told_from_its_caption_by_the_file(hermes, hermarium):
    path = hermes.cache("documents", "doc_0123456789ab_n.txt", b"one\n\ntwo\n")
    note = f"[The user sent a text document: 'n.txt'. The file is also saved at: {path}]"
    [message] = read(hermes, hermarium, f"{note}\n\n[Content of n.txt]:\none\n\ntwo\n\n\nMy\n\ncaption")
    assert message["text"] == "My\n\ncaption"


@pytest.mark.parametrize(
    "content",
    [
        "[ASYNC DELEGATION COMPLETE]\nIt has finished.",
        "[Your active task list was preserved across context compression]\n- [ ] one",
        "[IMPORTANT: Background process 7 ended]",
        "[System: Continue now.]",
        "[System note: The previous turn was interrupted.]",
        "[Cron delivery: Morning]\nAll is well.",
        "Review the conversation above and consider saving to memory if appropriate.",
    ],
)
def test_what_no_person_typed_is_a_notice(hermes, hermarium, content):
    assert [(each["role"], each["text"]) for each in read(hermes, hermarium, content)] == [("notice", content)]


def test_a_note_or_a_skill_before_a_persons_words_gives_both(hermes, hermarium):
    skill = (
        '[IMPORTANT: The user has invoked the "plan" skill.]\n\nThe skill\n\n'
        "The user has provided the following instruction alongside the skill invocation: a trip"
    )
    for content, typed in [("[Note: model was just switched.]\n\nGo on", "Go on"), (skill, "/plan a trip")]:
        notice, said = read(hermes, hermarium, content)
        assert (notice["role"], said["role"], said["text"]) == ("notice", "human", typed)


def test_newer_hermes_marks_its_own_rows(hermes, hermarium):
    hermes.database.execute("ALTER TABLE messages ADD display_kind")
    [message] = read(hermes, hermarium, "Carry on.", display_kind="auto_continue")
    assert (message["role"], message["kind"]) == ("notice", "auto_continue")


def test_cron_prompts_and_briefs_are_notices_and_steering_is_human(hermes, hermarium):
    for source, prompt in [
        ("cron", "[IMPORTANT: You are running as a scheduled cron job. [SILENT] too.]\n\nCheck"),
        ("subagent", "Check"),
    ]:
        session = hermes.session(source)
        hermes.turn(session, prompt, "Stopped.", [("terminal", {}, f"output\n\n{STEER}")])
        messages = hermarium.json("show", session)["messages"]
        assert [(each["role"], each["text"]) for each in messages] == [
            ("notice", "Check"),
            ("bot", ""),
            ("human", "Stop that"),
            ("bot", "Stopped."),
        ]
        assert messages[1]["tool_calls"][0]["result"] == "output"


PIECES = [
    *("[", "]", "\n", "\n\n", '"', "'", "MEDIA:", "/a b", ".pdf", "```", "saved at: ", "image_url: ", STEER),
    *(
        "[The user sent a document: 'a'. ",
        "[The user sent an image",
        "[Replying to: ",
        "[System note:",
        "[Content of a]:",
    ),
    *(
        "[PRIOR CONTEXT",
        "[CONTEXT COMPACTION",
        "[Your active task list was preserved",
        "[IMPORTANT: The user has invoked the ",
    ),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join))
def test_any_text_gives_a_message(text):
    session = Session(id="s", channel="telegram", started_at=0, chat=Chat("-100", kind="group"))
    says = (
        HermesParser(session, None, lambda path: None).parse(Row(key="1", at=1, role="user", content=text), None).says
    )
    assert any(not said.aside for said in says)
    assert all(attachment.name for attachment in split_deliveries(text, delivered=True)[1])
    if "[" not in text:
        assert [said.message.text for said in says] == [text]
