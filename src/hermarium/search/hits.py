"""Search across bots. Whatever is typed is a valid query."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from itertools import islice
from typing import Literal
from urllib.parse import urlencode

from msgspec import Struct

from hermarium import days
from hermarium.codec import plain
from hermarium.errors import HermariumError
from hermarium.history import links
from hermarium.history.bots import bot_row_id
from hermarium.history.sessions import moment
from hermarium.search.questions import Keyword, read_question, strict_question
from hermarium.search.ranking import by_relevance, newest_first
from hermarium.search.scoring import Scored
from hermarium.search.snippets import snippet_of
from hermarium.vault import View
from hermarium.vault.index.chunks import LENGTH
from hermarium.vault.index.words import find_terms
from hermarium.vault.queries.matches import Match, matches_of
from hermarium.vault.queries.search import Filters, Index
from hermarium.vault.queries.sessions import conversation_of, find_session
lazy from hermarium.search.meaning import likeness_to

Order = Literal["relevance", "newest"]
_SNIPPET = 220
_MOST_MARKS = 8


class Hit(Struct, kw_only=True):
    bot: str
    session: str | None  # None for a cached file that no message names, and for a memory.
    snippet: str
    url: str
    marks: list[tuple[int, int]]  # Where the query's words stand in the snippet.
    kind: str  # title, file, human, bot, notice, tool, digest, or an extra text's kind, such as document.
    close: bool  # It lacks some of the query's words.
    corrected: dict[str, str]  # For each word that occurs nowhere, the one that this hit has in its place.
    at: datetime
    title: str | None
    channel: str | None
    message: str | None
    sender: str | None
    state: str | None
    tool: str | None
    file: str | None
    name: str | None  # Of a document or memory file.


def filters_for(
    view: View,
    *,
    bot: str | None = None,
    since: date | None = None,
    until: date | None = None,
    role: str | None = None,
    channel: str | None = None,
    tools: bool = True,
    session: str | None = None,
) -> Filters:
    """`until` is the last day included, and `session` stands for its whole conversation."""
    bot_id = bot_row_id(view, bot)
    conversation = conversation_of(view, find_session(view, session, bot_id)) if session else None
    return Filters(
        bot_id=bot_id,
        since=days.start_of(since, view.zone) if since else None,
        until=days.end_of(until, view.zone) if until else None,
        role=role and plain(role),
        channel=channel and plain(channel),
        tools=tools,
        session_ids=frozenset(each.row_id for each in conversation) if conversation else None,
    )


class Search:
    """One query, read against what the view shows."""

    def __init__(
        self,
        view: View,
        query: str,
        filters: Filters | None = None,
        order: Order = "relevance",
        *,
        mask: Callable[[str], str] | None = None,
        snippet_length: int = _SNIPPET,
        by_meaning: bool = True,
    ) -> None:
        """`mask` hides secrets from another reader, before a snippet can cut one."""
        self._view, self._order, self._mask, self._snippet_length = view, order, mask, snippet_length
        filters = filters or Filters()
        self._index = Index(view, filters)
        self._by_meaning = by_meaning and bool(view.vault.settings.embeddings.base_url)
        self.meaning_failure: str | None = None  # Why the embeddings server gave no help.
        if order == "newest":
            self._question = strict_question(query)
        else:
            # A word that occurs only outside the dates, say, is no slip.
            everything = Index(view, Filters(session_ids=filters.session_ids, only_said=filters.only_said))
            self._question = read_question(everything, query)

    def ranked(self) -> Iterator[Scored]:
        if not self._question.keywords:
            return iter(())
        if self._order == "newest":
            return newest_first(self._index, self._question)
        return by_relevance(self._index, self._question, self._likeness())

    def hits(self, limit: int, offset: int = 0) -> list[Hit]:
        return list(self.described(list(islice(self.ranked(), offset, offset + limit))).values())

    def described(self, found: Sequence[Scored]) -> dict[int, Hit]:
        """By chunk id, in the same order."""
        closeness = {each.chunk.id: each.close for each in found}
        matches = matches_of(self._view, list(closeness))
        hits = ((key, self._hit(matches[key], close)) for key, close in closeness.items() if key in matches)
        return {key: hit for key, hit in hits if hit}

    def _likeness(self) -> dict[int, float]:
        if not self._by_meaning or self._question.is_exact:
            return {}

        try:
            return likeness_to(self._view, self._question.text, self._index.filters.bot_id)
        except HermariumError as error:
            self.meaning_failure = str(error)
            return {}

    def _hit(self, match: Match, close: bool) -> Hit | None:
        terms, text = self._question.terms, match.text[match.start : match.start + LENGTH]
        if self._mask and (masked := self._mask(match.text)) != match.text:
            moved = abs(len(masked) - len(match.text))
            held, text = self._held_in(text), masked[max(match.start - moved, 0) : match.start + LENGTH + moved]
            # Otherwise a prefix could spell out a secret, letter by letter.
            hidden = held - self._held_in(text)
            if hidden and (hidden == held or any(each.required for each in hidden)):
                return None
            close |= bool(hidden)
        snippet = snippet_of(text, terms, self._snippet_length)
        marks = list(find_terms(snippet, terms))
        same = ("bot", "session", "kind", "channel", "message", "state", "tool", "file")
        return Hit(
            snippet=snippet,
            marks=marks,
            url=_with_marks(self._page_of(match), [snippet[start:end] for start, end in marks]),
            at=moment(match.at),
            close=close,
            corrected=self._corrections_in(text),
            **{name: getattr(match, name) for name in same},
            title=self._masked(match.title or match.name),
            sender=self._masked(match.sender),
            name=self._masked(match.name),
        )

    def _held_in(self, text: str) -> set[Keyword]:
        return {each for each in self._question.keywords if any(find_terms(text, each.terms))}

    def _masked(self, label: str | None) -> str | None:
        return self._mask(label) if label and self._mask else label

    def _corrections_in(self, text: str) -> dict[str, str]:
        corrected = (each for each in self._question.keywords if each.corrected)
        places = ((each.typed.words[0], next(find_terms(text, each.terms), None)) for each in corrected)
        return {typed: text[place[0] : place[1]].lower() for typed, place in places if place}

    def _page_of(self, match: Match) -> str:
        if match.page is not None:
            return links.bot_page(match.bot) + match.page
        if match.file and (match.name or not match.message):
            return links.file_page(match.bot, match.file)
        if match.message and match.kind != "digest":
            return links.day_page(match.bot, days.day_of(match.at, self._view.zone), match.message)
        return links.session_page(match.bot, match.session or "", match.message)


def corrections_in(hits: Sequence[Hit]) -> dict[str, str]:
    """Taken from the hits, so that it never shows a word that the reader may not see."""
    return {typed: word for hit in reversed(hits) for typed, word in hit.corrected.items()}


def notes_on(search: Search, hits: Sequence[Hit], *, with_causes: bool = True) -> list[str]:
    """What a command or an agent is told besides the hits."""
    notes = [f'Nothing has "{typed}", so this shows "{word}".' for typed, word in corrections_in(hits).items()]
    if search.meaning_failure:
        notes.append(f"This went by words alone. {search.meaning_failure if with_causes else ''}".strip())
    return notes


def _with_marks(url: str, words: list[str]) -> str:
    """The page marks these words in the message that it opens at."""
    address, sign, fragment = url.partition("#")
    marks = urlencode({"mark": list(dict.fromkeys(words))[:_MOST_MARKS]}, doseq=True, errors="replace")
    return f"{address}&{marks}{sign}{fragment}" if marks and "?" in address else url
