"""Finds plain re-sends: the same person asking the same thing again, in the same place, soon after.

These are merged with no model to look at them, so every doubt counts against.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

lazy from rapidfuzz.distance import Prefix

from hermarium.bulk import bulk_work
from hermarium.tidy.grouping.conversations import Candidate
from hermarium.vault.index.words import fold, words_of

_AT_ONCE = 15 * 60  # Later than this, another answer may mean that the facts have changed.
_SOON = 16 * 3600  # Less than a day, so that a daily habit is no re-send.
_EVENTUALLY = 7 * 86_400
_FEWEST_WORDS = 5  # Fewer is a greeting or a routine command.
_MOST_ADDED_WORDS = 8
_LOOKS_BACK = 12
_IDEOGRAPH = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# Symbols stay, as does punctuation inside a word: "2+2" is not "2*2", nor "1.5" "15".
_PAUSE = r".,;:!?¿¡()\"“”«»…。、"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|[^\s{_PAUSE}{_IDEOGRAPH}]+(?:[.,:][^\s{_PAUSE}{_IDEOGRAPH}]+)*")
_IS_IDEOGRAPH = re.compile(f"[{_IDEOGRAPH}]").match
_FIGURE = re.compile(r"\d+")
# Words that say a request is being sent again, and no more. They may come with a few that don't.
_AGAIN = re.compile(
    r"\b(?:again|re-?send\w*|retry\w*|de n(?:o|ue)vo|novamente|o[u]?tra vez|reenvi\w+|encore|nochmal|ещ[её] раз)\b"
    r"|再 [发發问問试試]|も う 一 度"
)
_CHANGES_THE_SENSE = "不没沒别別无無非未勿零一二两兩三四五六七八九十百千万萬半"
_APOSTROPHE = re.compile("['’]")
_CLOSED = re.compile(r"""(?:[.!?。！？।؟][*_"'”)\]]*|[`|)]|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff])\s*\Z""")


def words_in(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(_APOSTROPHE.sub("", unicodedata.normalize("NFKC", text).casefold())))


def length_of(words: Sequence[str]) -> float:
    return sum(0.5 if _IS_IDEOGRAPH(word) else 1 for word in words)


def first_request(conversation: Candidate) -> int | None:
    """The line that first asks for something, past any greeting."""
    for index, line in enumerate(conversation.lines):
        if line.human and length_of(words_in(line.text[:200])) >= _FEWEST_WORDS:
            return index
    return None


class _Attempt:
    def __init__(self, conversation: Candidate, index: int) -> None:
        self.conversation, self._after = conversation, conversation.lines[index + 1 :]
        self.request = words_in(conversation.lines[index].text)
        earlier = [line for line in conversation.lines[:index] if line.human]
        self.lead = [words_in(line.text) for line in earlier]
        files = [each for line in earlier for each in line.context[2:]]
        # Other harnesses run in the owner's terminal too.
        chat = conversation.audience if conversation.in_hermes else None
        self.place = (conversation.target, chat, conversation.cwd, *conversation.lines[index].context, *files)

    @cached_property
    def turns(self) -> list[tuple[tuple[str, ...], str]]:
        """The request and what the person said after it, each with the bot's last word on it."""
        turns = [(self.request, "")]
        for line in self._after:
            if line.human:
                turns.append((words_in(line.text), ""))
            elif line.text.strip():
                turns[-1] = turns[-1][0], line.text.strip()
        return turns

    @cached_property
    def answer(self) -> str:
        return next((reply for _, reply in self.turns if reply), "")

    @cached_property
    def follow_ups(self) -> set[tuple[str, ...]]:
        return {said for said, reply in self.turns[1:] if reply and said != self.request}

    @cached_property
    def unfinished(self) -> bool:
        """Many a whole answer has no full stop, so the model's own word that it had finished counts first."""
        complete = any(line.complete and line.text.strip() == self.answer for line in self._after)
        return not self.answer or not (self.follow_ups or complete or _CLOSED.search(self.answer[-40:]))

    @property
    def is_prelude(self) -> bool:
        """Whether the opening only sets the scene: the bot barely answers it, and the real work follows."""
        longest = max(len(reply) for _, reply in self.turns)
        brief = len(self.answer) < longest / 2 or length_of(words_in(self.answer)) < _FEWEST_WORDS
        return brief or any(mark in self.answer for mark in "?？؟")


@bulk_work()
def resend_groups(conversations: Sequence[Candidate], largest: int) -> list[list[Candidate]]:
    """`conversations` are oldest first, and so is each group."""
    groups: list[list[_Attempt]] = []
    by_place = defaultdict[object, list[list[_Attempt]]](list)
    by_request: dict[object, list[_Attempt]] = {}
    for conversation in conversations:
        # A branch is a second try on purpose, and begins with words that are not its own.
        if conversation.sessions[0].relation == "branch" or (index := first_request(conversation)) is None:
            continue
        attempt = _Attempt(conversation, index)
        key, nearby = (attempt.place, attempt.request), by_place[attempt.place]
        for group in (by_request.get(key), *nearby[: -_LOOKS_BACK - 1 : -1]):
            if group and len(group) < largest and all(_is_resend(earlier, attempt) for earlier in group):
                group.append(attempt)
                break
        else:
            groups.append(group := [attempt])
            nearby.append(group)
        by_request[key] = group
    return [[attempt.conversation for attempt in group] for group in groups if len(group) > 1]


def _is_resend(earlier: _Attempt, later: _Attempt) -> bool:
    gap = later.conversation.started_at - earlier.conversation.last_at
    if gap > _EVENTUALLY or (earlier.lead and later.lead and earlier.lead != later.lead):
        return False
    if earlier.request != later.request and not _is_retyped(earlier.request, later.request, earlier.unfinished):
        return False
    if earlier.answer and gap > _AT_ONCE and not _answers_agree(earlier, later, gap):
        return False
    diverge = earlier.follow_ups - later.follow_ups and later.follow_ups - earlier.follow_ups
    return not (diverge and (earlier.is_prelude or later.is_prelude))


def _answers_agree(earlier: _Attempt, later: _Attempt, gap: float) -> bool:
    """Whether the later answer tells of no change since the earlier one."""
    same = words_of(fold(earlier.answer)) == words_of(fold(later.answer))
    if gap > _SOON:
        return same and len(earlier.answer) > 200  # Long answers agree only when nothing has happened between them.
    if same or not later.answer:
        return True
    # A bot that ends neither answer with a full stop broke off neither.
    same_figures = set(_FIGURE.findall(earlier.answer)) <= set(_FIGURE.findall(later.answer))
    return earlier.unfinished and not later.unfinished and same_figures


def _is_retyped(first: tuple[str, ...], second: tuple[str, ...], unfinished: bool) -> bool:
    """The same words after "sorry, again" or, if they got no whole answer, with a slip mended or a remark added."""
    extra = len(second) - len(first)
    if first[0] not in second and first[-1] not in second:
        return False
    if extra == 0:
        differing = ((one, other) for one, other in zip(first, second, strict=True) if one != other)
        return unfinished and _is_slip(*next(differing)) and next(differing, None) is None
    if not 0 < extra <= min(2 * _MOST_ADDED_WORDS, len(first)):
        return False
    for start in range(extra + 1):
        if second[start] == first[0] and second[start : start + len(first)] == first:
            added = second[:start] + second[start + len(first) :]
            if not unfinished:
                return (marked := _AGAIN.subn("", " ".join(added)))[1] > 0 and length_of(marked[0].split()) <= 1
            brief = length_of(added) <= min(_MOST_ADDED_WORDS, length_of(first) / 2)
            return brief and all(word.isalpha() or not any(map(str.isalnum, word)) for word in added)
    return unfinished and extra == 1 and _gains_a_character(first, second)


def _gains_a_character(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """In a script without spaces, that is a dropped letter mended."""
    at = next(index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return first[at:] == second[at + 1 :] and bool(_IS_IDEOGRAPH(second[at])) and second[at] not in _CHANGES_THE_SENSE


def _is_slip(one: str, other: str) -> bool:
    """A letter dropped, or two swapped. A letter replaced may well be another name."""
    short, long = sorted((one, other), key=len)
    if len(short) < 5 or not (short + long).isalpha():
        return False
    at = Prefix.similarity(short, long)
    return at > 0 and short in (long[:at] + long[at + 1 :], long[:at] + long[at : at + 2][::-1] + long[at + 2 :])
