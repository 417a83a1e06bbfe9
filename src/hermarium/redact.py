"""Masks secrets in whatever is made for another reader. It works on text alone and contacts nobody."""

import re
from typing import Any, NamedTuple

MASK = "[REDACTED]"


class _Rule(NamedTuple):
    """`pattern` is tried only where a cue stands, which is many times faster than scanning with it."""

    cues: tuple[str, ...]
    pattern: re.Pattern[str]


def _rule(cues: str, pattern: str) -> _Rule:
    return _Rule(tuple(cues.split()), re.compile(pattern))


_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"  # A word starts here, also inside escaped JSON.
_QUOTE = r"""\\*["']"""
_NAME_ENDS = rf"(?i:(?:[_-]?(?:access[_-]?)?key)?)(?:{_QUOTE})?"
_KEY_NAME = r"(?i:(?:(?<=api)|(?<=api[_ -])|(?<=access[_-])|(?<=private[_-])|(?<=account)|(?<=role_))key)|(?<=_)KEY"
_ASSIGNED = r"[ \t]*(?:=>|:=|[:=])[ \t]*"
_VALUE = rf"""(?:{_QUOTE}(?P<quoted>[^"'\\\n]{{4,512}})(?=\\*["'])|(?:{_QUOTE})?(?P<bare>[^\s"'\\,;&<>]{{6,}}))"""

_RULES = (
    _rule("sk- sk_ rk_", rf"{_START}(?:sk-|[sr]k_(?:live|test)_|sk_(?=\w{{32}}))(?=[\w-]*[0-9A-Z])[\w-]{{16,}}"),
    _rule("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-", rf"{_START}(?:gh[pousr]_|github_pat_|glpat-)[\w-]{{16,}}"),
    _rule("xox xapp-", rf"{_START}(?:xox[a-z]|xapp)-[\w-]{{10,}}"),
    _rule("akia asia", rf"{_START}(?:AKIA|ASIA)[A-Z0-9]{{16}}\b"),
    _rule("aiza ya29. gocspx-", rf"{_START}(?:AIza|ya29\.|GOCSPX-)[\w-]{{20,}}"),
    _rule(
        "hf_ gsk_ r8_ npm_ sbp_ sb_secret_ whsec_ dop_v1_ hmr_ xai- pplx- tvly- nvapi- pypi-",
        rf"{_START}(?:(?:hf|gsk|r8|npm|sbp|sb_secret|whsec|dop_v1|hmr)_|(?:xai|pplx|tvly|nvapi|pypi)-)"
        r"(?=[\w-]*[A-Za-z0-9]{16})[\w-]{20,}",
    ),
    _rule("sg.", rf"{_START}SG\.[\w-]{{16,}}\.[\w-]{{16,}}"),
    _rule("eyj", rf"{_START}eyJ[\w-]{{8,}}\.[\w-]{{8,}}\.[\w-]*"),
    _rule(":aa", r"(?<=\d{6}):(?P<bare>AA[\w-]{30,})"),
    _rule("/services/ /webhooks/", r"(?:(?<=slack\.com)/services/|(?<=/api)/webhooks/\d+/)(?P<bare>[\w/-]{20,})"),
    _rule(
        "-----begin",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-(?!----)){0,20000}(?:-----END [A-Z ]*-----)?",
    ),
    _rule("://", r"://[^\s/:@\"']{0,128}:(?P<quoted>[^\s/\"']{1,256})@"),
    _rule("bearer", r"(?i:bearer) +(?P<bare>(?=[\w.~+/=-]*[0-9._-])[\w.~+/=-]{12,})"),
    _rule("authorization", rf"(?i:authorization)(?:{_QUOTE})?{_ASSIGNED}(?:{_QUOTE})?\w+ +(?P<bare>[\w.~+/=-]{{8,}})"),
    _rule("key token secret passw passphrase", rf"(?:{_KEY_NAME}|(?i:token|secret|passw(?:or)?d|passphrase))"
          rf"{_NAME_ENDS}{_ASSIGNED}{_VALUE}"),
    _rule("--", rf"--(?:[a-z]+-)*(?:api-key|token|password|secret) +(?!-){_VALUE}"),
)  # fmt: skip

# Code and templates that name a secret without holding it.
_PLACEHOLDER = re.compile(r"[$%{<\[*]|[\w.]+[(\[]|(?i:(?:null|none|true|false|string|required|undefined)\W*$)")
_SECRET_FIELD = re.compile(r"(?i)(?:api[_-]?key|access[_-]?key|private[_-]?key|token|secret|passw(?:or)?d)$")


def mask(text: str) -> str:
    spans = sorted(_secrets_in(text))
    if not spans:
        return text
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def mask_data(value: Any) -> Any:
    """Mask every string in parsed JSON, and the values of fields that are named as secrets."""
    if isinstance(value, dict):
        return {
            key: MASK if isinstance(item, str) and item and _SECRET_FIELD.search(str(key)) else mask_data(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [mask_data(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def _secrets_in(text: str) -> list[tuple[int, int]]:
    # One byte a character, so that offsets hold.
    lowered = text.encode("ascii", "replace").lower().decode()
    spans = []
    for cues, pattern in _RULES:
        for cue in cues:
            at = lowered.find(cue)
            while at >= 0:
                found = pattern.match(text, at)
                if found and not (found.lastgroup and _PLACEHOLDER.match(found[found.lastgroup])):
                    spans.append(found.span(found.lastgroup or 0))
                at = lowered.find(cue, found.end() if found else at + 1)
    return spans
