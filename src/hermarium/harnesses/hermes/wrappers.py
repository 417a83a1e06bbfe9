"""Parts the text that Hermes adds to a row from the text that somebody wrote."""

import re

from hermarium.harnesses.hermes.media import cache_path, original_name
from hermarium.harnesses.hermes.origins import Origin
from hermarium.harnesses.parsing import ParsedMessage, ReadDocument
from hermarium.harnesses.source import Attachment
from hermarium.model import Message

ATTACHED_IMAGE = "image/*"


_SUMMARY_STARTS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_PRIOR_START, _PRIOR_END = "[PRIOR CONTEXT", "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
_MOST_SUMMARIES = 20
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY[^\n]{0,200}---")
_SUMMARY_PREAMBLE = re.compile(r"\[CONTEXT COMPACTION[^\n]{200,}\n|\[CONTEXT (?:COMPACTION[^\]\n]*\]|SUMMARY\]:)")
_CRON_PREAMBLE = re.compile(r"\[(?:IMPORTANT|SYSTEM): You are running as a scheduled cron job[^\n]*\]\n\n")
_TASK_LIST = "[Your active task list was preserved"
_JOINED_TASK_LIST = re.compile(rf"(?:\A|\n\n|(?<=\n\n))({re.escape(_TASK_LIST)}.*(?:\n.+)*+)\n*")
_SKILL_START = "[IMPORTANT: The user has invoked the "
_SKILL_NAME = re.compile(r'"/?([^"\n]{1,200})"')
_SKILL_WORDS = "The user has provided the following instruction alongside the skill invocation: "
_STEER_START, _STEER_END = "[OUT-OF-BAND USER MESSAGE", "[/OUT-OF-BAND USER MESSAGE]"

# Rows that are wholly Hermes' own, by how they start.
_NOTICES = {
    _TASK_LIST: "tasks",
    "[ASYNC DELEGATION": "subagent",
    "[IMPORTANT: You are running as a scheduled cron job": "cron",
    "[SYSTEM: You are running as a scheduled cron job": "cron",
    "[Cron delivery": "cron",
    "[IMPORTANT: Background process": "process",
    "[IMPORTANT: MCP servers have been reloaded": "system",
    "[Continuing toward": "system",
    "[Session was just handed off": "system",
    "Review the conversation above and": "review",
    "Continue from the compressed conversation context above.": "system",
    "You've reached the maximum number of tool-calling iterations allowed.": "system",
    "You just executed tool calls but returned an empty response.": "system",
}
_NOTICE_STARTS = tuple(_NOTICES)

_END = r"\](?:\n+|\Z)"
# A note of Hermes' own, after which a person's words may follow.
_NOTE = re.compile(r"\[(?:System(?: note)?:|SYSTEM:|Note: model)(?s:.*?)(?:\](?:\n\n+|\Z)|\Z)")
_DROPPED = re.compile(rf"\[(?:Triggering message id: |Voice input — )[^\n]*?(?:{_END}|\] )")
_REPLY = re.compile(r'\[Replying to(?: your previous message)?: "(?s:(.{0,2000}?))"\](?:\n\n|\Z)')
_SENDER = re.compile(r"\[([^\]\n|]{1,128})(?:\|[^\]\n]{1,128})?\](?: |\n|\Z)")
_PATH = r"(?P<path>[^\n]{1,4096}?)"
_INLINED = re.compile(r"\[Content of [^\n]{1,512}?\]:\n")
_LEADING_FILES = [
    re.compile(pattern)
    for pattern in (
        rf"\[The user sent an? [a-z ]{{1,40}}: '[^\n]{{0,512}}?'\. [^\n]{{0,120}}?saved at: {_PATH}"
        rf"(?:\. (?:Its (?:text|content) |Ask the user )[^\n]*?)?{_END}",
        rf"\[The user sent a voice message: {_PATH}(?: \(duration: [^)\n]*\))?{_END}",
        rf"\[The user (?:sent|attached) an image(?s:.{{0,20000}}?)image_url: {_PATH}(?: ~)?{_END}",
        rf"\[User sent (?:an image|audio|a video|a file): {_PATH}{_END}",
    )
]
_TRAILING_FILE = re.compile(rf"\[(?:(?P<image>Image attached at)|[\w ]{{1,40}} '[^\n]{{0,512}}?' saved at): {_PATH}\]")
_IMAGE_STAND_INS = ("[screenshot]", "[Attached image — stripped after compression]")
_NO_CAPTION = ("What do you see in this image?", "(The user sent a message with no text content)")


def split_summaries(text: str, flagged: bool) -> tuple[list[str], str]:
    """A row's compaction summaries, oldest first, and the message that Hermes merged them into."""
    summaries: list[str] = []
    while len(summaries) < _MOST_SUMMARIES:
        summary, text = _split_summary(text, flagged and not summaries)
        if summary is None:
            break
        summaries.insert(0, summary)
    return summaries, text


def _split_summary(text: str, flagged: bool) -> tuple[str | None, str]:
    before = ""
    if text.startswith(_PRIOR_START) and _PRIOR_END in text:
        before, _, text = text.partition("\n")[2].rpartition(_PRIOR_END)
    elif not (text.startswith(_SUMMARY_STARTS) or flagged):
        return None, text
    summary, *after = _SUMMARY_END.split(text.strip(), maxsplit=1)
    preamble = _SUMMARY_PREAMBLE.match(summary)
    body = summary[preamble.end() if preamble else 0 :].strip()
    return body or summary.strip(), "\n\n".join(filter(None, map(str.strip, [before, *after])))


def split_steering(text: str) -> tuple[str, list[str]]:
    """What a person says while the bot works is appended to a tool's result."""
    steers: list[str] = []
    end = len(text)
    while text.endswith(_STEER_END, 0, end) and (start := text.rfind(_STEER_START, 0, end)) >= 0:
        steers.append(text[start : end - len(_STEER_END)].partition("]")[2].strip())
        end = start - 2 if text.endswith("\n\n", 0, start) else start
    return text[:end], steers[::-1]


def without_preamble(text: str) -> str:
    return _CRON_PREAMBLE.sub("", text, count=1)


def identity(text: str) -> str:
    """A copy may hold an image where the original has a stand-in, or the reverse."""
    return "\n".join(line for line in text.split("\n") if line not in _IMAGE_STAND_INS) if "[" in text else text


def recall_in(sent: str) -> str | None:
    _, opened, rest = sent.partition("<memory-context>")
    recall = rest.partition("</memory-context>")[0].strip()
    note = _NOTE.match(recall)
    return recall[note.end() if note else 0 :] if opened else None


def unwrap(
    text: str, at: float, origin: Origin | None, read: ReadDocument, *, observed: bool = False, local: bool = False
) -> list[ParsedMessage]:
    """What a `user` row says. Hermes joins its task list to a neighbouring row by a blank line."""
    parts = [part for part in _JOINED_TASK_LIST.split(text) if part] if _TASK_LIST in text else [text]
    return [said for part in parts for said in _unwrap_one(part, at, origin, read, observed, local)]


def _unwrap_one(
    text: str, at: float, origin: Origin | None, read: ReadDocument, observed: bool, local: bool
) -> list[ParsedMessage]:
    """A notice, or a person's message with any notes that were put before it."""
    stored = identity(text)

    def notice(kind: str, words: str) -> Message:
        return Message(role="notice", kind=kind, text=words, at=at)

    if text.startswith(_NOTICE_STARTS):
        kind = next(kind for start, kind in _NOTICES.items() if text.startswith(start))
        return [ParsedMessage(notice(kind, without_preamble(text)), stored)]
    message = Message(role="human", text="", at=at, sender=origin.user_name if origin and not origin.shared else None)
    said, notes = ParsedMessage(message, stored), list[Message]()
    body = _take_leading(stored, said, notes, read, local=local, named=observed or bool(origin and origin.shared))
    for note in notes:  # Hermes may put one before a copy and not before its original.
        said.identity = (said.identity or "").replace(note.text, "", 1)
    if body.startswith(_SKILL_START):
        notes.append(notice("skill", body))
        body = _typed_command(body)
    rest, steers = split_steering(body)
    body = _take_recall("\n\n".join(filter(None, [rest, *steers])), message)
    message.text = _take_trailing(body, said, local)
    if notes and not message.text and not said.attachments:
        return [ParsedMessage(notice("system", text), stored)]
    return [*(ParsedMessage(note, aside=True) for note in notes), said]


def _take_leading(
    text: str, said: ParsedMessage, notes: list[Message], read: ReadDocument, *, named: bool, local: bool
) -> str:
    at, inlined = 0, 0
    while text.startswith("[", at):
        if found := _NOTE.match(text, at):
            notes.append(Message(role="notice", kind="system", text=found[0].strip(), at=said.message.at))
        elif found := _REPLY.match(text, at):
            said.message.reply_to = found[1]
        elif found := next(
            filter(None, (_names_a_file(pattern.match(text, at), local) for pattern in _LEADING_FILES)), None
        ):
            said.attachments = [*said.attachments, _attachment(found["path"], local)]
            inlined += "text document" in found[0][:40]
        elif inlined and (found := _INLINED.match(text, at)):
            return _caption_after(text[found.end() :], read(said.attachments[-1].path))
        elif named and (found := _SENDER.match(text, at)) and not _TRAILING_FILE.match(text, at):
            said.message.sender, named = found[1], False
        elif not (found := _DROPPED.match(text, at)):
            break
        at = found.end()
    return text[at:]


def _caption_after(text: str, document: str | None) -> str:
    """Nothing marks where an inlined document ends, but the file can tell. Without it, and in doubt, all is kept."""
    if document is not None and text.startswith(document.rstrip()):
        return text[len(document.rstrip()) :].strip()
    body, _, caption = text.rpartition("\n\n")
    return caption if body and "\n\n" not in body.strip() else text


def _take_trailing(text: str, said: ParsedMessage, local: bool) -> str:
    lines, attachments = text.split("\n"), []
    while lines and lines[-1].endswith("]") and (found := _names_a_file(_TRAILING_FILE.fullmatch(lines[-1]), local)):
        attachments.append(_attachment(found["path"], local, ATTACHED_IMAGE if found["image"] else None))
        lines.pop()
    said.attachments = [*said.attachments, *reversed(attachments)]
    caption = "\n".join(lines).rstrip() if attachments else text
    return "" if said.attachments and caption in _NO_CAPTION else caption


def _take_recall(text: str, message: Message) -> str:
    """Old releases left recalled memory in the row itself."""
    typed, opened, rest = text.partition("\n\n<memory-context>")
    if not (opened and rest.endswith("</memory-context>")):
        return text
    message.recall = recall_in(opened + rest)
    return typed


def _typed_command(skill: str) -> str:
    name = _SKILL_NAME.match(skill, len(_SKILL_START))
    if _SKILL_WORDS in skill:
        words = skill.rpartition(_SKILL_WORDS)[2].partition("\n\n[Runtime note:")[0]
    else:
        words = skill.partition("\n\n[Loaded as part of the ")[0].partition("\nUser instruction: ")[2]
    return f"/{name[1] if name else 'skill'} {words}".strip()


def _attachment(path: str, local: bool, media_type: str | None = None) -> Attachment:
    return Attachment(path, original_name(path), "inbound", media_type=media_type, vouched=local)


def _names_a_file(found: re.Match[str] | None, local: bool) -> re.Match[str] | None:
    """A gateway saves what it receives in the cache, so in a chat a note with any other path was typed."""
    return found if found and (local or cache_path(found["path"])) else None
