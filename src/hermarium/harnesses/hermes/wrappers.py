"""Parts the text that Hermes adds to a `user` row from the text that somebody wrote, by the table in `added_text`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath

from hermarium.harnesses.hermes import added_text
from hermarium.harnesses.hermes.added_text import Wrapper
from hermarium.harnesses.hermes.media import cache_path, original_name
from hermarium.harnesses.hermes.origins import Origin
from hermarium.harnesses.hermes.surfaces import surface_of
from hermarium.harnesses.parsing import ParsedMessage, ReadDocument
from hermarium.harnesses.records import joined, notice
from hermarium.harnesses.source import Attachment
from hermarium.model import Message, Session

ATTACHED_IMAGE = "image/*"

_CRON_PREAMBLE = re.compile(r"\[(?:IMPORTANT|SYSTEM): You are running as a scheduled cron job[^\n]*\]\n\n")
_JOINED_TASK_LIST = re.compile(rf"(?:\A|\n\n|(?<=\n\n))({re.escape(added_text.TASK_LIST)}.*(?:\n.+)*+)\n*")
_RESTATED = re.compile(r"\A\[STILL IN PROGRESS — [^\n]*\]\n")
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "/?([^"\n]{1,200})"')
_SKILL_WORDS = "The user has provided the following instruction alongside the skill invocation: "
_STEER_START, _STEER_END = "[OUT-OF-BAND USER MESSAGE", "[/OUT-OF-BAND USER MESSAGE]"
_IMAGE_STAND_INS = ("[screenshot]", "[Attached image — stripped after compression]")
_RECALL_NOTE = re.compile(r"\A\[System note:(?s:.*?)\]\n*")
_MOST_WRAPPERS = 200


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


def caption_in(text: str, documents: Iterable[str]) -> str:
    """A message as a gateway received it, without the text of a document that its adapter put first."""
    heading, _, rest = text.partition("]:\n")
    for document in map(str.rstrip, documents) if heading.startswith("[Content of ") else ():
        if document and rest.startswith(document):
            return rest[len(document) :].strip()
    return text


def recall_in(sent: str) -> str | None:
    _, opened, rest = sent.partition("<memory-context>")
    return _RECALL_NOTE.sub("", rest.partition("</memory-context>")[0].strip()) if opened else None


class _Table:
    """The rows of a table that apply to one session. One pattern for all of them rules most texts out at once."""

    def __init__(self, rows: Iterable[Wrapper], places: set[str]) -> None:
        self.rows = tuple(row for row in rows if not row.on or places.intersection(row.on))
        unnamed = (re.sub(r"\(\?P<\w+>", "(?:", row.pattern.pattern) for row in self.rows)
        self.any = re.compile("|".join(f"(?:{pattern})" for pattern in unnamed) or "(?!)")


class Unwrapper:
    """For the rows of one session."""

    def __init__(self, session: Session, origin: Origin | None, documents: ReadDocument) -> None:
        surface = surface_of(session.channel)
        if origin and surface == "local":  # It was handed over to a chat.
            surface = "chat"
        self._shared, self._local = bool(origin and origin.shared), surface == "local"
        self._sender = origin.user_name if origin and not origin.shared else None
        self._cwd, self._documents = session.cwd, documents
        self._tables = _tables_for(surface, session.channel, self._shared)

    def reply_notice(self, text: str) -> str | None:
        """The kind of notice that an `assistant` row is, if it is one."""
        found = self._first("replies", text, 0)
        return found[0].kind if found else None

    def unwrap(self, text: str, at: float, *, observed: bool = False) -> list[ParsedMessage]:
        """What a row says. Hermes joins its task list to a neighbouring row by a blank line."""
        parts = [part for part in _JOINED_TASK_LIST.split(text) if part] if added_text.TASK_LIST in text else [text]
        return [said for part in parts for said in self._unwrap(part, at, named=observed or self._shared)]

    def _unwrap(self, text: str, at: float, *, named: bool) -> list[ParsedMessage]:
        """A notice, or a person's message with any notices that were put before it."""
        stored = _RESTATED.sub("", identity(text)) if "[" in text else text
        if kind := self._notice_kind(stored, 0):
            return [ParsedMessage(notice(kind, without_preamble(text), at), stored)]
        draft = _Draft(Message(role="human", text="", at=at, sender=self._sender))
        rest, steers = split_steering(stored)
        body = joined([rest, *steers])
        start = self._take_leading("before", body, 0, draft)
        later = self._first("after", body, start) or self._notice_kind(body, start) or self._last_line(body[start:])
        if named and not later and (found := self._first("names", body, start)):
            draft.message.sender, start = found[1]["sender"], found[1].end()
        if start and (kind := self._notice_kind(body, start)):
            return [ParsedMessage(notice(kind, body[start:], at), stored)]
        words = self._take_documents(body[self._take_leading("after", body, start, draft) :], draft)
        if skill := _SKILL.match(words):
            draft.notices.append(notice("skill", words, at))
            words = _typed_command(skill[1], words)
        words = self._take_trailing(self._take_references(_take_recall(words, draft.message), draft), draft)
        return draft.finished(words, stored)

    def _notice_kind(self, text: str, start: int) -> str | None:
        if found := self._first("notices", text, start):
            return found[0].kind
        return "system" if text.endswith(("]", "\n")) and added_text.NOTICE_END.search(text[-1000:]) else None

    def _first(self, table: str, text: str, start: int) -> tuple[Wrapper, re.Match[str]] | None:
        rows = self._tables[table]
        for wrapper in rows.rows if rows.any.match(text, start) else ():
            if (found := wrapper.pattern.match(text, start)) and self._may_name(found):
                return wrapper, found
        return None

    def _last_line(self, line: str) -> tuple[Wrapper, re.Match[str]] | None:
        for wrapper in self._tables["last"].rows if line.startswith(("[", "@image:")) else ():
            if (found := wrapper.pattern.fullmatch(line)) and self._may_name(found):
                return wrapper, found
        return None

    def _may_name(self, found: re.Match[str]) -> bool:
        """A gateway saves what it receives in the cache, so in a chat a note with any other path was typed."""
        path = found.groupdict().get("path")
        return path is None or self._local or cache_path(path) is not None

    def _take_leading(self, table: str, text: str, start: int, draft: _Draft) -> int:
        for _ in range(_MOST_WRAPPERS):
            if not (found := self._first(table, text, start)):
                break
            draft.take(*found, vouched=self._local)
            start = found[1].end()
        return start

    def _take_documents(self, text: str, draft: _Draft) -> str:
        """Nothing marks where an inlined document ends, but the file can tell. In doubt, all is kept."""
        while draft.files and (heading := added_text.INLINED.match(text)):
            body = text[heading.end() :]
            named = sorted(draft.files, key=lambda file: file.name != heading["name"])
            documents = (
                document.lstrip("\ufeff").rstrip() for file in named if (document := self._documents(file.path))
            )
            if document := next(filter(body.startswith, documents), None):
                text = body[len(document) :].strip()
            else:
                document, _, text = body.partition("\n\n")
                if "\n\n" in text.strip() and not added_text.INLINED.match(text):
                    return body
            draft.added.append(heading[0] + document)
        return text

    def _take_references(self, text: str, draft: _Draft) -> str:
        if "@" not in text or not (footer := added_text.REFERENCES.search(text)):
            return text
        words = text[: footer.start()]
        draft.added.append(text[footer.start() :].strip())
        for found in added_text.FILE_REFERENCE.finditer(words) if self._local else ():
            path = found["quoted"] or found["bare"]
            draft.attach(path if path.startswith("~") else str(PurePath(self._cwd or "", path)), vouched=True)
        return words

    def _take_trailing(self, text: str, draft: _Draft) -> str:
        for wrapper in self._tables["inside"].rows:
            for found in filter(self._may_name, wrapper.pattern.finditer(text)):
                draft.take(wrapper, found, vouched=False)
                text = text.replace(found[0], "", 1).strip()
        taken: list[tuple[Wrapper, re.Match[str]]] = []
        while len(taken) < _MOST_WRAPPERS and (last := self._last_line(text[text.rfind("\n") + 1 :])):
            taken.append(last)
            text = text[: len(text) - len(last[1][0])].rstrip()
        for wrapper, found in reversed(taken):
            draft.words += [text] if text and "words" in found.groupdict() else []
            text = "" if "words" in found.groupdict() else text
            draft.take(wrapper, found, vouched=self._local)
        return text


@lru_cache(maxsize=64)
def _tables_for(surface: str, channel: str, shared: bool) -> dict[str, _Table]:
    places = {surface, channel, *["shared"] * shared}
    tables = {
        "notices": added_text.NOTICES,
        "replies": added_text.REPLY_NOTICES,
        "before": added_text.BEFORE_NAME,
        "names": added_text.NAMES,
        "after": added_text.AFTER_NAME,
        "last": added_text.LAST_LINES,
        "inside": added_text.INSIDE,
    }
    return {name: _Table(rows, places) for name, rows in tables.items()}


class _Draft:
    """Gathers what the wrappers of one row hold."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.words: list[str] = []
        self.added: list[str] = []
        self.files: list[Attachment] = []
        self.notices: list[Message] = []

    def take(self, wrapper: Wrapper, found: re.Match[str], *, vouched: bool) -> None:
        held, message = found.groupdict(), self.message
        if wrapper.notice:
            self.notices.append(notice(wrapper.kind or "system", found[0].strip(), message.at))
            return
        image = wrapper.kind == "image"
        for path in filter(None, [held.get("path"), *re.split(r", (?=[/~\\]|[A-Za-z]:)", held.get("paths", ""))]):
            self.attach(path, ATTACHED_IMAGE if image else None, vouched=vouched)
        message.kind = message.kind if image else wrapper.kind or message.kind
        message.sender, message.reply_to = held.get("sender", message.sender), held.get("quote", message.reply_to)
        self.words.append(f"{wrapper.typed} {held.get('words') or ''}".strip())
        if "quote" not in held and held.get("words") != found[0].strip()[1:-1]:
            self.added.append(found[0].strip())

    def attach(self, path: str, media_type: str | None = None, *, vouched: bool) -> None:
        if all(file.path != path for file in self.files):
            self.files.append(Attachment(path, original_name(path), "inbound", media_type=media_type, vouched=vouched))

    def finished(self, words: str, stored: str) -> list[ParsedMessage]:
        message = self.message
        message.text, message.context = joined([*self.words, words]), joined(self.added) or None
        if self.notices and not (message.text or self.files or message.kind):
            return [ParsedMessage(notice(self.notices[0].kind or "system", stored, message.at), stored)]
        for each in self.notices:  # Hermes may put a note before a copy and not before its original.
            stored = stored.replace(each.text, "", 1) if each.kind == "system" else stored
        return [*(ParsedMessage(each, aside=True) for each in self.notices), ParsedMessage(message, stored, self.files)]


def _take_recall(text: str, message: Message) -> str:
    """Old releases left recalled memory in the row itself."""
    typed, opened, rest = text.partition("\n\n<memory-context>")
    if not (opened and rest.endswith("</memory-context>")):
        return text
    message.recall = recall_in(opened + rest)
    return typed


def _typed_command(name: str, skill: str) -> str:
    if _SKILL_WORDS in skill:
        words = skill.rpartition(_SKILL_WORDS)[2].partition("\n\n[Runtime note:")[0]
    else:
        words = skill.partition("\n\n[Loaded as part of the ")[0].partition("\nUser instruction: ")[2]
    return f"/{name} {words}".strip()
