"""Secrets that are known by their own shape, or by where they stand in a URL, a header or a command."""

import re
from typing import NamedTuple


class Rule(NamedTuple):
    """`pattern` is tried only where a cue stands, which is many times faster than scanning with it.

    Whatever it looks through without finding a secret must be bounded, or a text full of cues takes quadratic time.
    """

    kind: str
    cues: tuple[str, ...]
    pattern: re.Pattern[str]


def _rule(kind: str, cues: str, pattern: str) -> Rule:
    return Rule(kind, tuple(cues.split()), re.compile(pattern))


_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"  # A word starts here, also inside escaped JSON.
_QUOTE = r"""\\{0,8}["']"""

RULES = (
    _rule(
        "API key",
        "sk- sk_ rk_",
        rf"{_START}(?:sk-|[sr]k_(?:live|test)_|sk_(?=\w{{32}}))(?=[\w-]{{0,64}}?[0-9A-Z])[\w-]{{16,}}",
    ),
    _rule(
        "Git token",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-",
        rf"{_START}(?:gh[pousr]_|github_pat_|glpat-)[\w-]{{16,}}",
    ),
    _rule("Slack token", "xox xapp-", rf"{_START}(?:xox[a-z]|xapp)-[\w-]{{10,}}"),
    _rule("AWS key", "akia asia", rf"{_START}(?:AKIA|ASIA)[A-Z0-9]{{16}}\b"),
    _rule("Google key", "aiza ya29. gocspx-", rf"{_START}(?:AIza|ya29\.|GOCSPX-)[\w-]{{20,}}"),
    _rule(
        "API key",
        "hf_ gsk_ r8_ npm_ sbp_ sb_secret_ whsec_ dop_v1_ hmr_ xai- pplx- tvly- nvapi- pypi-",
        rf"{_START}(?:(?:hf|gsk|r8|npm|sbp|sb_secret|whsec|dop_v1|hmr)_|(?:xai|pplx|tvly|nvapi|pypi)-)"
        r"(?=[\w-]{0,64}?[A-Za-z0-9]{16})[\w-]{20,}",
    ),
    _rule("API key", "sg.", rf"{_START}SG\.[\w-]{{16,128}}+\.[\w-]{{16,}}"),
    _rule("JSON web token", "eyj", rf"{_START}eyJ[\w-]{{8,1024}}+\.[\w-]{{8,16384}}+\.[\w-]*"),
    _rule("Telegram token", ":aa", r"(?<=\d{6}):(?P<value>AA[\w-]{30,})"),
    _rule(
        "webhook",
        "/services/ /webhooks/",
        r"(?:(?<=slack\.com)/services/|(?<=/api)/webhooks/\d+/)(?P<value>[\w/-]{20,})",
    ),
    _rule(
        "private key",
        "-----begin",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[^-]|-(?!----)){0,20000}(?:-----END [A-Z ]*-----)?",
    ),
    _rule("password", "://", r"://[^\s/:@\"']{0,128}:(?P<value>[^\s/\"']{1,256})@"),
    _rule("password", "mysql", r"""mysql\w{0,8} [^\n|;]{0,200}?(?<= )-p["']?(?P<value>[^\s"'\\$][^\s"'\\]{3,256})"""),
    _rule(
        "password",
        "curl",
        r"""curl [^\n|;]{0,200}?(?<![^ ])(?:-u|--user) \\?["']?[^\s:]{1,128}:(?P<value>[^\s"'\\$][^\s"'\\]{3,256})""",
    ),
    _rule("password", "<password>", r"<(?i:password)>(?P<value>[^<\s${][^<\n]{3,256})</"),
    _rule(
        "password",
        "password",
        r"(?i:password) (?:to )?(?P<value>(?=[^\s\d]{0,64}\d)[A-Za-z][^\s\"'`\\,;()]{5,64}[^\s\"'`\\,;().])(?![^\s.,])",
    ),
    _rule("password", "pw:", r"(?<!\w)(?i:pw): ?(?P<value>[^\s\"'`\\]{6,256})"),
    _rule("token", "bearer", r"(?i:bearer) {1,8}(?P<value>(?=[\w.~+/=-]{0,256}?[0-9._-])[\w.~+/=-]{12,})"),
    _rule(
        "token",
        "authorization",
        rf"(?i:authorization)(?:{_QUOTE})?[ \t]{{0,8}}[:=][ \t]{{0,8}}(?:{_QUOTE})?\w{{1,32}} +(?P<value>[\w.~+/=-]{{8,}})",
    ),
    _rule(
        "password",
        "--",
        rf"""--(?:[a-z]{{1,32}}-){{0,4}}(?:api-key|token|password|secret) {{1,8}}(?!-)(?:{_QUOTE})?(?P<value>[^\s"'\\]{{6,}})""",
    ),
)
