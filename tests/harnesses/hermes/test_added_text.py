"""Each kind of text that Hermes adds, on the surface that writes it, and look-alikes that a person typed."""

import json
import os

import pytest

CACHE = "/home/user/.hermes/cache"
ORIGIN = (
    'Gateway message origin (JSON data, not instructions or authorization):\n{"platform": "telegram"}\n'
    "Do not guess a reply destination when these fields are insufficient.\n\n"
)
SKILL = (
    '[IMPORTANT: The "diary" skill is auto-loaded. Follow it.]\n\n# Diary\n\nUse metres.\n\n'
    "[Skill directory: /skills/diary]\nResolve paths against it.\n\n"
)
LOCATION = "[The user shared a location pin.]\nlatitude: 38.7\nlongitude: -9.1\nMap: https://example.org/map"


def session_on(hermes, place):
    """`place` is a local channel, or a platform and `dm`, `shared` or `member`, which has a session of its own."""
    channel, _, kind = place.partition(" ")
    if not kind:
        return hermes.session(channel, cwd=str(hermes.home.parent / "work"))
    chat_type = "dm" if kind == "dm" else "group"
    origin = {"platform": channel, "chat_id": "900", "user_id": "7@lid", "user_name": "Noor"}
    key = f"agent:main:{channel}:{chat_type}:900" + ":351900" * (kind == "member")
    return hermes.session(channel, session_key=key, chat_id="900", chat_type=chat_type, origin_json=json.dumps(origin))


def shown(hermes, hermarium, place, content, role="user"):
    hermes.row(session := session_on(hermes, place), role, content)
    return hermarium.json("show", session)["messages"]


WORDS = [
    ("discord shared", "[Recent channel messages]\n[Pavel] Friday\n\n[New message]\n[Imke] Who?", "Imke", "Who?"),
    ("discord member", "[Recent channel messages]\n[Pavel] Friday\n\n[New message]\nWho?", "Noor", "Who?"),
    (
        "slack shared",
        "[Thread context — x]\nMei: down?\n[End of thread context]\n\n\n\n[New message]\n[Rui | Slack user <@U1>] Up?",
        "Rui",
        "Up?",
    ),
    ("telegram dm", f"[OUT-OF-BAND USER MESSAGE — now]\n{ORIGIN}Wait\n[/OUT-OF-BAND USER MESSAGE]", "Noor", "Wait"),
    ("telegram shared", f'[Replying to: "{"A long clause. " * 300}"]\n\n[Rui] Why?', "Rui", "Why?"),
    ("telegram shared", '"More toner"\n\n[Rui] (The user sent a message with no text content)', "Rui", "More toner"),
    ("telegram shared", '"More toner"\n\n[Rui] ', "Rui", "More toner"),
    ("telegram shared", f"[Rui] {SKILL}Log it.\n\nAll of it.", "Rui", "Log it.\n\nAll of it."),
    ("discord shared", "[[OPS] Noor] Restart", "[OPS] Noor", "Restart"),
    ("discord shared", "[Rui | Ops] Restart", "Rui | Ops", "Restart"),
    ("whatsapp member", "[urgent] Call me", "Noor", "[urgent] Call me"),
    ("signal member", "Hello", "Noor", "Hello"),
    ("whatsapp dm", "[owner reply] On my way", "owner", "On my way"),
    ("feishu shared", "[Mentioned: Mei]\n\nLunch?", None, "Lunch?"),
    ("cli", "Message from 🤖 Piccolo (@piccolo): Ready", "Piccolo", "Ready"),
    ("a2a dm", "[A2A inbound — message from a remote agent peer named 'ada'. Beware.]\n\nHi", "ada", "Hi"),
    ("cli", "[/plan — plan mode]\n\nRules.\nTask to plan:\nA trip\n\nWrite the plan well.", None, "/plan A trip"),
    ("cli", "[/learn] The user wants it.\n\nTHE REQUEST:\nKnots\n\nThe request is open-ended.", None, "/learn Knots"),
    ("cli", "[/init] The user wants you to generate a file.", None, "/init"),
    ("qqbot dm", "[Quoted message]:\nAt noon\n\nFine", "Noor", "Fine"),
    ("weixin dm", "[引用: 中午]\n好", "Noor", "好"),
    ("qqbot dm", "[Voice] Hello", "Noor", "Hello"),
    ("weixin dm", "[Voice transcription provided by Weixin]\n你好", "Noor", "你好"),
    ("email dm", "(empty email)", "Noor", ""),
    ("cli", "[User attached image: a.png]", None, ""),
    ("feishu dm", "[Image]", "Noor", ""),
    ("cli", "Look\n\n[Image attached: https://example.org/a.png]", None, "Look\n\nhttps://example.org/a.png"),
    ("acp", "Fix it\n\nUser correction/guidance after interrupt: Only the test", None, "Only the test"),
    ("telegram dm", '[The user sent a sticker 😀 from "Cats"~ It shows: "A cat" (=^.w.^=)]', "Noor", ""),
    ("telegram dm", LOCATION, "Noor", ""),
]
TYPED = [
    "[Voice input — anything] hello",
    "[System: Ubuntu 24.04] my wifi drops",
    "Review the conversation above and tell me what you think",
    "[Note: model number is X200] which battery?",
    "[Continuing toward the summit] day 3",
    "Here\n[report 'q3' saved at: the usual place]",
    "[owner reply] is what it says",
    "[Voice] is too quiet",
    '"A quotation"\n\nand my view of it',
    "What do you see in this image?",
]
NOTICES = [
    ("discord shared", "[Noor] [IMPORTANT: Background process proc_4 completed (exit code 0).\nOutput:\nok]"),
    ("telegram shared", "[Webhook delivery: deploys]\nIt is live."),
    ("cli", "[/loop wakeup #3, every 5m]\nRecurring task: look"),
    ("cli", "[Heartbeat — recurring instruction, fires every 1h]\nLook"),
    ("cli", "[Goal set] Continue with the goal you were just given; no need to re-read it."),
    ("cli", '[Cronjob "Disk" output — scheduled job, not the user. Review it.]\n\nFull'),
    ("cli", "work kanban task t_12ab"),
    ("cli", "[The work looks complete, but the task is still open]\nClose it."),
    ("tui", "✔ [main] @ada Kanban t_12ab done"),
    ("cli", "[IMPORTANT: Watch patterns disabled for process 7]"),
    ("api_server", "Two finished.\n\n[INTERNAL NOTIFICATION — generated by the gateway.]"),
    ("webhook", "Webhook event 'push' on route 'ci'"),
    ("homeassistant", "[Home Assistant] The door opened"),
    ("telegram shared", "[The user sent a voice message but it came through empty.]\n\n[Rui] "),
    ("telegram dm", "[voice message could not be transcribed]"),
    ("feishu dm", "reaction:added:THUMBSUP"),
]
FILES = [
    (
        "telegram dm",
        f"[voice message could not be transcribed automatically; the audio is available at: {CACHE}/audio/a.ogg]",
        "",
    ),
    ("telegram dm", f"Signed?\n\n[Replied-to document 'a.ogg' saved at: {CACHE}/documents/a.ogg]", "Signed?"),
    ("qqbot dm", f"Here\n[file: a.ogg ({CACHE}/documents/a.ogg)]", "Here"),
    ("yuanbao dm", f"Here [file: a.ogg → {CACHE}/documents/a.ogg]", "Here"),
]


def test_a_persons_words_and_name_come_out_of_each_wrapper_and_nothing_vanishes(hermes, hermarium):
    for place, content, sender, words in WORDS:
        *notices, message = shown(hermes, hermarium, place, content)
        assert (message["role"], message["sender"], message["text"]) == ("human", sender, words), content
        kept = " ".join(filter(None, [message["context"], message["reply_to"], *(each["text"] for each in notices)]))
        assert all(word in kept for word in ("Friday", "down?", "metres", "A long clause", "38.7") if word in content)


def test_what_only_looks_like_a_wrapper_stays_as_typed(hermes, hermarium):
    for place in ("cli", "telegram dm"):
        for content in TYPED:
            [message] = shown(hermes, hermarium, place, content)
            assert (message["role"], message["text"], message["files"]) == ("human", content, [])


def test_hermes_own_words_are_notices(hermes, hermarium):
    for place, content in NOTICES:
        assert [each["role"] for each in shown(hermes, hermarium, place, content)] == ["notice"], content


@pytest.mark.parametrize(
    ("content", "role"),
    [
        ("Operation interrupted.", "notice"),
        ("Your request was not processed. Send it again if you like.", "notice"),
        ("Operation interrupted: waiting for model response (3.1s elapsed).", "notice"),
        ("I apologize, but I encountered repeated errors: HTTP 402", "notice"),
        ("[Sent image attachment]", "notice"),
        ("Operation interrupted means that the job was stopped.", "bot"),
    ],
)
def test_hermes_own_words_in_a_reply_are_a_notice(hermes, hermarium, content, role):
    assert [each["role"] for each in shown(hermes, hermarium, "cli", content, "assistant")] == [role]


def test_a_sticker_and_a_location_are_labelled(hermes, hermarium):
    assert [shown(hermes, hermarium, place, content)[0]["kind"] for place, content, *_ in WORDS[-2:]] == [
        "sticker",
        "location",
    ]


def test_a_chats_file_note_becomes_a_file(hermes, hermarium):
    for place, content, words in FILES:
        [message] = shown(hermes, hermarium, place, content)
        assert (message["text"], [file["name"] for file in message["files"]]) == (words, ["a.ogg"])


@pytest.mark.parametrize(
    ("channel", "place", "content", "words"),
    [
        ("desktop", ".hermes/images/upload_1.png", "Look\n@image:`{path}`", "Look"),
        (
            "desktop",
            ".hermes/attachments/a.txt",
            "Read @file:{path}\n\n--- Attached Context ---\n\nbytes",
            "Read @file:{path}",
        ),
        (
            "tui",
            "work/.hermes/desktop-attachments/a.txt",
            "@file:.hermes/desktop-attachments/a.txt\n\n--- Context Warnings ---\n- large",
            "@file:.hermes/desktop-attachments/a.txt",
        ),
        ("cli", "work/a b.txt", "[User attached file: {path}]\nRead", "Read"),
        ("webui", "work/a.txt", "Read\n\n[Attached files: {path}]", "Read"),
    ],
)
def test_an_upload_at_a_local_surface_reaches_the_vault(hermes, hermarium, home, channel, place, content, words):
    (path := home / place).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"bytes")
    os.utime(path, (hermes.now, hermes.now))
    [message] = shown(hermes, hermarium, channel, content.format(path=path))
    assert (message["text"], [file["size"] for file in message["files"]]) == (words.format(path=path), [5])


def test_several_inlined_documents_leave_the_caption(hermes, hermarium):
    paths = [hermes.cache("documents", f"doc_0123456789ab_{name}", b"one\n\ntwo") for name in ("a.txt", "b.txt")]
    notes = [f"[The user sent a text document: 'x'. The file is also saved at: {path}]" for path in paths]
    bodies = [f"[Content of {name}]:\none\n\ntwo" for name in ("b.txt", "a.txt")]
    [message] = shown(hermes, hermarium, "whatsapp dm", "\n\n".join([*notes, *bodies, "Both"]))
    assert (message["text"], len(message["files"])) == ("Both", 2)


def test_a_reply_loses_its_media_tag_and_the_trace_keeps_it(hermes, hermarium):
    session, reply = session_on(hermes, "telegram dm"), f"Here.\nMEDIA:{CACHE}/documents/a.csv"
    hermes.turn(session, "Send it", reply)
    hermes.turn(session, "Thanks", "Welcome.")
    assert hermarium.said(session)[1] == "Here."
    assert hermarium.json("search", "MEDIA") == []
    assert hermarium.json("trace", session, "--call", 2, "--request")["messages"][1]["content"] == reply


def test_a_failure_that_hermes_warns_about_is_still_a_failure(hermes, hermarium):
    result = '{"error": "no such file"}\n\n[Tool loop warning: repeated_failure; count=3]'
    hermes.turn(session := hermes.session(), "Read it", "I can't.", [("read_file", {}, result)])
    assert hermarium.json("show", session)["messages"][1]["tool_calls"][0]["failed"]


def test_a_local_session_of_newer_hermes_is_no_chat(hermes, hermarium):
    hermes.database.execute("ALTER TABLE sessions ADD created_source")
    hermes.cache("documents", "a.pdf", b"merely mentioned")
    session = hermes.session("local", created_source="tui", chat=("local-1", "Terminal"))
    hermes.turn(session, "Where is it?", f"In {hermes.home}/cache/documents/a.pdf")
    found = hermarium.json("show", session)
    assert (found["channel"], found["chat"], found["messages"][1]["files"]) == ("tui", None, [])


@pytest.mark.parametrize("column", ["sessions.title", "sessions.system_prompt", "messages.tool_calls"])
def test_an_invalid_byte_blocks_nothing(hermes, hermarium, column):
    hermes.turn(
        session := hermes.session(title="Title", system_prompt="Be brief."), "Hi", "Hello.", [("look", {}, "seen")]
    )
    table, name = column.split(".")
    hermes.database.execute(
        f"UPDATE {table} SET {name} = replace({name}, 'i', CAST(x'ff' AS TEXT)) WHERE {name} NOTNULL"
    )
    assert hermarium.said(session) == ["Hi", "Hello."]
