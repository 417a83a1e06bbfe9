"""What is no title, and how to make one without a model."""

import re
import textwrap

from hermarium.redact import mask
from hermarium.tidy.grouping.conversations import Candidate
from hermarium.tidy.grouping.resends import first_request

_LENGTH = 60
_JUNK = re.compile(
    r"""(?isx)
    (?: \d{8}_\d{6}(?:_\w+)?                                       # A session id.
      | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}
      | untitled(?:\ (?:session|chat|conversation))? | new\ (?:session|chat|conversation) | none | null | undefined
      | (?:```|~~~).* | \{\s*(?:["'].*)? | \[\s*[{"].*             # A model's markup.
      | .*</?(?:think|thinking|reasoning)>.* | <\|.*
      | (?:okay,\ |ok,\ )?the\ user\ (?:is\ asking|wants|asks|asked)\ .* | thinking\ process:.*    # Its thoughts.
      | [\s.,:;"'`*_{}\[\]<>…-]*
    ) (?:\ \#\d+)?
    """
)
_MARKUP = re.compile(r"```\w*|[`*{}]|</?\w+>|^\s*[#>-]+\s", re.MULTILINE)


def is_junk(title: str | None, session_id: str | None = None) -> bool:
    return title is None or title == session_id or _JUNK.fullmatch(title.strip()) is not None


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def check_title(title: str) -> None:
    if is_junk(title) or not has_words(title) or "\n" in title.strip():
        raise ValueError("the title must be one line of plain words")


def derived_title(conversation: Candidate) -> str | None:
    """The start of the first real request or, failing that, the longest thing that the person said."""
    index = first_request(conversation)
    said = [line.text for line in conversation.lines if line.human]
    request = max(said, key=len) if index is None else conversation.lines[index].text
    words = " ".join(_MARKUP.sub(" ", mask(request)[:1000]).split())
    title = textwrap.shorten(words, _LENGTH, placeholder="…", break_on_hyphens=False)
    if len(title) < _LENGTH // 2 < len(words):
        title = words[: _LENGTH - 1] + "…"  # A script without spaces, or a long path.
    if title.partition(" ")[0].isalpha() and title.partition(" ")[0].islower():
        title = title[0].upper() + title[1:]
    return None if is_junk(title) else title


def shown_title(conversation: Candidate) -> str:
    """What to call a conversation in a list."""
    title = None if is_junk(conversation.title, conversation.id) else conversation.title
    return title or derived_title(conversation) or conversation.id
