"""Secrets that are known only by a label before them, as in `password: …`, a table, or "a senha é …"."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

Span = tuple[int, int]

# A cue begins a label's match. Those that aren't ASCII leave out a first letter that may be a capital.
PASSWORD_CUES = (
    *("pass", "pwd", "senha", "contrase", "clave", "kennwort", "wachtwoord", "parola", "ifre", "asło"),
    *("ароль", "密码", "密碼", "口令", "パスワード", "비밀번호"),
)
TOKEN_CUES = ("key", "token", "secret", "segredo", "chave", "密钥", "令牌", "окен")

_PASSWORD = re.compile(
    r"(?i:pass(?:wor[dt]|wd|code|(?P<phrase>phrase))|senha|contrase[ñn]a|clave|kennwort|wachtwoord|parola)"
    r"|(?:(?<=(?i:mot de ))|(?<=(?i:palavra-)))(?i:passe)|(?<=\w_)(?i:pass|pwd)|(?<![\w$])(?:[Pp]wd|pass)(?=[:=])"
    r"|(?<=[şŞ])ifre|(?<=[hH])asło|(?<=[пП])ароль|密码|密碼|口令|パスワード|비밀번호"
)
_TOKEN = re.compile(
    r"(?i:(?:(?<=api)|(?<=api[_ -])|(?<=access[_ -])|(?<=private[_-])|(?<=account)|(?<=role_))key)|(?<=_)KEY"
    r"|(?i:(?:token|secret)(?:[_-]?(?:access[_-]?)?key)?|segredo|chave d[ae] api)|密钥|令牌|(?<=[тТ])окен"
)

_MARKUP = r"""(?:[*_`]{1,3}|\\{0,8}["'])?"""
_SPACE = r"[ \t]{0,40}"
_NEW_LINE = r"(?:\r?\n|\\n)"
_OF = r"(?: (?:for|of|to|d[aeo]s?|para|für)(?: [\w.@-]{1,40}){1,3}?)?"  # "The password for the router is …"
_SEPARATOR = re.compile(
    rf"{_MARKUP}(?:{_OF}{_MARKUP}(?:"
    rf"(?P<fence>:?{_MARKUP}{_SPACE}(?:{_NEW_LINE}{_SPACE}){{1,3}}```\w{{0,20}}{_NEW_LINE})"
    rf"|(?P<assigned>{_SPACE}(?:=>|:=|[:=：])(?:\*\*(?= )|__(?= ))?{_SPACE}(?:{_NEW_LINE}{{1,2}}(?=`))?)"
    r"|(?P<prose> (?:is|was|é|era|es|est|ist|è)(?: now| agora)?:? |(?:是|为|は)[:：]? ?))"
    rf"|(?P<cell>{_SPACE}\|{_SPACE}))"
)
_QUOTED = re.compile(
    r"""(?P<mark>\\{0,8}["'`]|\*\*|“|«)(?P<value>(?:(?!(?P=mark))[^\n”»]){4,512}?)(?:(?P=mark)|[”»])"""
)
_BARE = re.compile(r"""(?:\\{0,8}["'`])?(?P<value>(?:[^\s"'`\\,;，。]|[,;](?![\s"'\\]|\w{1,40}=|\Z)){4,4096})""")
_WORD = re.compile(r""" ([^\s"'`\\|]{1,64})""")
_FENCED = re.compile(rf"(?P<value>(?s:.{{4,4096}}?)){_NEW_LINE}```")
_CELL = re.compile(r"`?(?P<value>[^|\n]{4,512}?)`? {0,40}\|")
_TABLE_RULE = re.compile(r"[^\n]{0,1000}\n\|?[ :]*-{2,}[^\n]*")
_TABLE_ROW = re.compile(r"\n(?=\|)[^\n]*")

# Code and templates that name a secret without holding it.
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*\W*\Z|\$[a-z_]+\W*\Z|%[(\w]+[)%]|[{<\[]|\((?i:not?|none|empty)\b|[*x.•…]+\Z|[A-Za-z_][\w.]*[(\[]"
    r"|(?:self|args|config|settings|os|process|req|this)\.[\w.]+\W*\Z"
    r"|(?i:(?:null|none|true|false|str|string|required|undefined|password|token|secret)\W*\Z)"
)
# Words that begin a remark about a password, or that end a passphrase. A list is all that can tell them from one.
_PROSE = re.compile(
    r"""(?ix)(?:a|an|the|your|my|our|its|his|her|their|this|that|it|is|are|was|not|no|never|now|also|still|too|very|so
    |and|or|but|then|in|on|at|to|for|of|from|with|by|as|if|when|must|should|can|will|has|have|please|see|use|ask|enter
    |check|click|choose|reset|set|sent|kept|same|wrong|correct\W*\Z|incorrect|invalid|valid|weak|strong|long|short|empty|blank
    |safe|secure|fine|good|bad|right|new|old|here|there|below|above|only|just|what|being|about|unknown|hidden|secret
    |minimum|optional|unique|case-sensitive|one|something|[a-z]{2,}(?:ed|ly|able|ible)|missing|working|failing|expiring
    |o|os|um|uma|e|ou|que|não|muito|sua|seu|deve|está|para|de|do|da|em|mesma|errad[ao]|fraca|forte|curta|segura
    |[a-zà-ú]{3,}(?:ad|id|óri|ári|rret|rrect)[ao]|el|la|muy|le|trop|pas|obligatoire|nicht|zu|falsch|ungültig
    |什么.*|多少.*|错.*|不.*|一.*)\W*\Z"""
)
_UNWORDLIKE = re.compile(r"\d|[a-z][A-Z]|[^\w\s.,;:!?'’-]|_|[.!?]\w")
_LONGEST_PHRASE = 24  # Words.


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.match(value) is not None


def secrets_after(text: str, cue: int, *, password: bool) -> Iterator[Span]:
    """The secrets that a label gives away, if one begins at the cue."""
    if not (label := (_PASSWORD if password else _TOKEN).match(text, cue)):
        return
    if not (separator := _SEPARATOR.match(text, label.end())):
        return
    start = separator.end()
    if separator["cell"] and (rule := _TABLE_RULE.match(text, start)):
        spans = list(_column(text, cue, rule.end()))
    elif separator["fence"] or separator["cell"]:
        found = (_FENCED if separator["fence"] else _CELL).match(text, start)
        spans = [found.span("value")] if found else []
    else:
        phrase = password and label["phrase"] is not None
        spans = list(_value(text, start, password=password, phrase=phrase, prose=bool(separator["prose"])))
    for begin, end in spans:
        value = text[begin:end]
        loose = not separator["assigned"] and not _QUOTED.match(text, start)
        if not is_placeholder(value) and not (loose and _is_remark(value, password=password)):
            yield begin, end


def _is_remark(value: str, *, password: bool) -> bool:
    first = (value.split() or [""])[0]
    return bool(_PROSE.match(first)) or not (password or (_UNWORDLIKE.search(first) and len(first) >= 8))


def _value(text: str, start: int, *, password: bool, phrase: bool, prose: bool) -> Iterator[Span]:
    if quoted := _QUOTED.match(text, start):
        yield quoted.span("value")
        return
    if not (bare := _BARE.match(text, start)):
        return
    begin, end = bare.span("value")
    value = bare["value"].partition("&")[0] if _is_in_a_query(text, start) else bare["value"]
    end = begin + len(value.rstrip(".?:)") if prose else value)
    wordlike = not _UNWORDLIKE.search(text[begin:end].rstrip("!"))
    words = _words_after(text, end) if password and (wordlike or phrase) else []
    if wordlike and _PROSE.match(value) and not (phrase and len(words) > 1):
        return
    if wordlike and not password and (len(value) < 6 or (len(value) < 16 and _WORD.match(text, end))):
        return
    if not phrase:
        words = list(takewhile(lambda word: not _PROSE.match(word[1]), words))
    yield begin, words[-1].end() if words else end


def _is_in_a_query(text: str, at: int) -> bool:
    return re.search(r"[?&][\w.-]*=\Z", text[max(at - 64, 0) : at]) is not None


def _words_after(text: str, at: int) -> list[re.Match[str]]:
    """The rest of the sentence."""
    words: list[re.Match[str]] = []
    while len(words) < _LONGEST_PHRASE and (word := _WORD.match(text, at)):
        words.append(word)
        if word[1].endswith((".", ",", ";", "!", "?")):
            break
        at = word.end()
    return words


def _column(text: str, heading: int, at: int) -> Iterator[Span]:
    """The cells of a Markdown table that stand under a heading."""
    column = text[max(heading - 1000, 0) : heading].rpartition("\n")[2].count("|")
    while row := _TABLE_ROW.match(text, at):
        bars = (bar.end() for bar in re.finditer(r"\| *", row[0]))
        if (start := next(islice(bars, max(column - 1, 0), None), None)) and (cell := _CELL.match(text, at + start)):
            yield cell.span("value")
        at = row.end()
