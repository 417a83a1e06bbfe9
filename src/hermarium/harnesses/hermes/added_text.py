"""The text that Hermes adds to rows, in the order in which it stands there. To teach the parser more, add a line.

A pattern must match a wrapper in full, since anybody can type its start. Its groups say what the wrapper holds:

- `path`: a file that came with the message;
- `quote`: the message that is replied to;
- `sender`: who wrote;
- `words`: what they wrote, where Hermes has put it inside.

All else that a wrapper takes out of the text goes to the message's `context`. Raise `HermesParser.VERSION` with any
change here, so that old rows are read again.
"""

import re
from typing import NamedTuple


class Wrapper(NamedTuple):
    pattern: re.Pattern[str]
    on: tuple[str, ...]  # The surfaces or channels that write it. Empty for all.
    kind: str | None  # Of the message or, with `notice`, of the notice that the wrapper becomes.
    notice: bool
    typed: str  # The command that a person typed, before any `words`.


def _row(pattern: str, on: str = "", kind: str | None = None, *, notice: bool = False, typed: str = "") -> Wrapper:
    return Wrapper(re.compile(pattern), tuple(on.split()), kind, notice, typed)


_ANY = "(?s:.*?)"
_END = r"\](?:\n+|\Z)"
_PARAGRAPH_END = r"\](?:\n\n+|\Z)"
_PATH = r"(?P<path>(?:~?/|[A-Za-z]:[/\\]|\\\\)[^\n]{1,4096}?)"
_NAME = r"(?:[^\[\]\n]|\[[^\[\]\n]*\]){1,128}?"
_NO_TEXT = r"\(The user sent a message with no text content\)"
_SKILL_END = (
    r"\[Skill directory: [^\n]*\](?:\n.+)*"
    r"(?:\n\n(?:\[(?:Skill (?:config|setup)|This skill has|Runtime note)|Load any of these).*(?:\n.+)*)*\n*"
)
TASK_LIST = "[Your active task list was preserved"
REPLY = _row(rf'\[Replying to(?: your previous message)?: "(?P<quote>{_ANY})"{_PARAGRAPH_END}')

# Rows that are wholly Hermes' own. In a shared chat they may stand behind a member's name.
NOTICES = [
    _row(rf"{re.escape(TASK_LIST)}[^\n]*\]", kind="tasks"),
    _row(r"\[ASYNC DELEGATION [^\n]*\]\n", kind="subagent"),
    _row(r"\[IMPORTANT: \d+ background subagent delegations ", kind="subagent"),
    _row(r"\[(?:IMPORTANT|SYSTEM): You are running as a scheduled cron job", kind="cron"),
    _row(r"\[Cron delivery\b[^\n]*\]\n", kind="cron"),
    _row(r'\[Cronjob "[^\n]*" output — scheduled job, not the user', kind="cron"),
    _row(
        r"\[(?:IMPORTANT|SYSTEM): (?:Background process|Watch patterns disabled|\d+ background processes) ",
        kind="process",
    ),
    _row(r"\[IMPORTANT: MCP servers have been reloaded", kind="system"),
    _row(r"\[Continuing toward (?:your standing goal|this kanban task)[^\n]*\]\n", kind="system"),
    _row(r"\[Goal set\] Continue with the goal you were just given", kind="system"),
    _row(r"\[The work looks complete, but[^\n]*\]", kind="system"),
    _row(r"\[/loop wakeup #\d+[^\n]*\]\n", kind="system"),
    _row(r"\[Heartbeat — recurring[^\n]*\]\n", kind="system"),
    _row(r"\[Session was just handed off from ", kind="system"),
    _row(r"\[Webhook delivery: [^\n]*\]\n", kind="webhook"),
    _row(r"work kanban task \S+\Z", "local machine", "brief"),
    _row(r"[^\w\s]{1,2} (?:\[[^\]\n]+\] )?(?:@\S+ )?Kanban t_\w+ ", kind="kanban"),
    _row(r"reaction:(?:added|removed):\S+\Z", "feishu", "reaction"),
    _row(
        r"Review the conversation above and (?:consider saving to memory|update the skill library|update two things)",
        kind="review",
    ),
    _row(r"Continue from the compressed conversation context above\.", kind="system"),
    _row(r"You've reached the maximum number of tool-calling iterations allowed\.", kind="system"),
    _row(r"You just executed tool calls but returned an empty response\.", kind="system"),
    _row("", "webhook homeassistant", "webhook"),
]
NOTICE_END = re.compile(r"\[INTERNAL NOTIFICATION — [^\n]*\]\s*\Z")

# Hermes' own words in a row that is stored as the model's.
REPLY_NOTICES = [
    _row(r"Operation interrupted(?:\.|(?::| during) [^\n]*\)\.)\Z", kind="interrupted"),
    _row(
        r"(?:Your request was not processed\. Send it again|This turn did not complete\. Some actions) [^\n]*\Z",
        kind="error",
    ),
    _row(
        r"I apologize, but I encountered (?:an error(?: while processing the model response)?|repeated errors): ",
        kind="error",
    ),
    _row(r"\[Sent (?:\w+ (?:media )?attachments?|voice message)\]\Z", kind="delivery"),
]

# What stands before the sender's name, outermost first.
BEFORE_NAME = [
    _row(
        rf"\[(?:System note:|SYSTEM:|System: (?:Continue now|The|This|Your?|the previous) ?){_ANY}{_PARAGRAPH_END}",
        kind="system",
        notice=True,
    ),
    _row(
        rf"\[Note: (?:model was just switched|Some earlier conv|the user interrupted|this message (?:came|is) ){_ANY}{_PARAGRAPH_END}",
        kind="system",
        notice=True,
    ),
    _row(r"\[STILL IN PROGRESS — [^\n]*\]\n"),
    _row(r"Gateway message origin \(JSON data[^\n]*\n\{[^\n]*\}\nDo not guess a reply destination[^\n]*(?:\n\n|\Z)"),
    _row(rf"\[Triggering message id: `[^`\n]*` — [^\n]*{_END}", "discord"),
    _row(r"\[Voice input — respond concisely[^\]\n]*\] ", "local"),
    _row(r"\[A2A inbound — message from a remote agent peer named ['\"](?P<sender>[^\n]*?)['\"]\. [^\n]*\]\n\n"),
    REPLY,
    _row(
        rf"\[The user sent an? [a-z ]{{1,40}}: '[^\n]{{0,512}}?'\. [^\n]{{0,120}}?saved at: {_PATH}(?:\. (?:Its (?:text|content) |Ask the user )[^\n]*?)?{_END}"
    ),
    _row(rf"\[The user sent a voice message: {_PATH}(?: \(duration: [^)\n]*\))?{_END}", kind="voice"),
    _row(
        rf"\[voice message could not be transcribed automatically; the audio is available at: {_PATH}{_END}",
        kind="voice",
    ),
    _row(
        rf"\[(?:voice message could not be transcribed|The user sent a voice message but [^\n]*?){_END}",
        "chat",
        "system",
        notice=True,
    ),
    _row(
        rf'\[The user sent a voice message~ Here\'s what they said: "(?P<words>{_ANY})"{_PARAGRAPH_END}',
        "chat",
        "voice",
    ),
    _row(rf"\[The user (?:sent|attached) an image(?s:.{{0,20000}}?)image_url: {_PATH}(?: ~)?{_END}"),
    _row(rf'"(?P<words>{_ANY})"\n\n(?={_NO_TEXT}\Z)', "chat", "voice"),
    _row(rf'"(?P<words>{_ANY})"\n\n(?=\[{_NAME}\](?: |\Z))', "shared", "voice"),
    _row(
        rf"\[(?:Recent channel messages|Context around the replied-to|Thread context|Messages prefixed with){_ANY}\n\n\[New message\]\n",
        "chat",
    ),
]

# Only a shared chat has one.
NAMES = [
    _row(r"\[(?P<sender>[^\n]{1,128}?) \| Slack user <@\w+>\](?: |\Z)", "slack"),
    _row(rf"\[(?P<sender>{_NAME})\|[^\s|\]]{{1,128}}\](?:\n|\Z)"),
    _row(rf"\[(?P<sender>{_NAME})\](?: |\n|\Z)"),
    _row(r"\[(?P<sender>[^\n]{1,128}?)\](?: |\Z)"),
]

# What an adapter or a command has put before the words, or in their place.
AFTER_NAME = [
    _row(
        rf'\[IMPORTANT: The "[^\n]*" skill is auto-loaded\.[^\n]*\]\n{_ANY}{_SKILL_END}', "chat", "skill", notice=True
    ),
    _row(r'\[IMPORTANT: The "[^\n]*" skill is auto-loaded\.[^\n]*\]\n(?s:.*\n\n)?', "chat", "skill", notice=True),
    _row(rf"\[Thread context — {_ANY}\[End of thread context\]\n*", "slack"),
    _row(r"\[(?P<sender>owner) reply\] ", "whatsapp"),
    _row(rf"\[Mentioned: [^\n]*{_PARAGRAPH_END}", "feishu"),
    _row(r"Message from 🤖 (?P<sender>[^\n]{1,128}?) \(@[^\s)]+\): ", "local machine", "bot"),
    _row(rf"\[Quoted message\]:\s(?P<quote>{_ANY})(?:\n\n|\Z)", "qqbot"),
    _row(rf"\[引用(?:媒体)?(?:: )?(?P<quote>{_ANY}){_END}", "weixin"),
    _row(r"\[Voice\] ", "qqbot", "voice"),
    _row(r"\[Voice transcription provided by Weixin\]\n", "weixin", "voice"),
    _row(rf"\[User sent (?:an image|audio|a video|a file): {_PATH}{_END}"),
    _row(rf"\[User attached file: {_PATH}{_END}", "local"),
    _row(rf"\[The user sent an? (?:animated )?sticker(?: [^\n]*?)?~ {_ANY}\]\Z", "chat", "sticker"),
    _row(
        rf"\[The user shared a location pin\.\]\n{_ANY}latitude: [^\n]*\nlongitude: [^\n]*\nMap: \S+(?:\nAsk what [^\n]*)?\Z",
        "chat",
        "location",
    ),
    _row(
        rf"\[/plan — plan mode\]\n\n(?:{_ANY}\nTask to plan:\n(?P<words>{_ANY})\n\nWrite the plan )?(?s:.*)",
        typed="/plan",
    ),
    _row(
        rf"\[/learn\] The user wants {_ANY}THE REQUEST:\n(?P<words>{_ANY})\n\nThe request is open-ended(?s:.*)",
        typed="/learn",
    ),
    _row(rf"\[/init\] The user wants (?:{_ANY}\nUSER NOTES — [^\n]*\n(?P<words>(?s:.*)))?(?s:.*)", typed="/init"),
    _row(rf"{_ANY}\n\nUser correction/guidance after interrupt: ", "acp"),
    # These stand in for a missing caption.
    _row(rf"{_NO_TEXT}\Z", "chat"),
    _row(r"\(empty email\)\Z", "email"),
    _row(r"\[(?:User attached image: [^\n]*|Image attachment)\](?=\n\n\[Image attached|\n@image:|\Z)", "local"),
    _row(r"\[Image\](?=\n\n\[Image attached|\Z)", "feishu"),
    _row(r"What do you see in this image\?(?=\n\n\[Image attached|\n@image:)"),
]

# Whole lines at the end. The last is taken first.
LAST_LINES = [
    _row(rf"\[Image attached at: {_PATH}\]", kind="image"),
    _row(rf"\[[\w -]{{1,40}} '[^\n]{{0,512}}?' saved at: {_PATH}\]", "chat"),
    _row(r"\[Image attached: (?P<words>https?://\S+)\]"),
    _row(rf"@image:([`\"']?){_PATH}\1", "local", "image"),
    _row(r"\[Attached files: (?P<paths>[^\n]+)\]", "local"),
    _row(rf"\[(?:file|video): [^\n]*? \({_PATH}\)\]", "qqbot"),
]

# Anywhere in the words.
INSIDE = [_row(rf"\[(?:image: |video: |file: [^\n\]]*? → ){_PATH}\]", "yuanbao")]

# What follows is the text of whatever the words refer to with `@`.
REFERENCES = re.compile(r"\n\n--- (?:Attached Context|Context Warnings) ---\n")
FILE_REFERENCE = re.compile(
    r"""(?<!\S)@file:(?:([`"'])(?P<quoted>[^\n]+?)\1|(?P<bare>\S+?))(?::\d+(?:-\d+)?)?(?=[,.;!?]?(?:\s|\Z))"""
)
INLINED = re.compile(r"\[Content of (?P<name>[^\n]{1,512}?)\]:\n")
