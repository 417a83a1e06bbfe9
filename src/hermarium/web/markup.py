"""Template filters for a transcript's text. In the HTML that they make, nothing runs and nothing is fetched."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from markupsafe import Markup, escape
lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token
lazy from pygments import highlight
lazy from pygments.formatters.html import HtmlFormatter
lazy from pygments.lexers import get_lexer_by_name
lazy from pygments.util import ClassNotFound

from hermarium.codec import dumps, json_object

_LONGEST = 100_000  # Characters. Longer text is shown as it was typed.
_LONGEST_HIGHLIGHTED = 10_000
_LINKABLE = re.compile("https?://|mailto:", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:!?')\]]")
# A block ends at the next fence, so that many unclosed ones take linear time.
_FENCED = re.compile(r"^```(?P<language>[\w+#.-]*)[ \r]*\n(?P<code>(?:(?!```).*\n)*+)```[ \r]*$", re.MULTILINE)
_OUTWARD = 'rel="noopener noreferrer" target="_blank"'


def markdown(text: str) -> Markup:
    return _rendered(text) if len(text) <= _LONGEST else Markup('<p class="typed">{}</p>').format(text)


def as_typed(text: str) -> Markup:
    """A person's words, in which only addresses and fenced code are more than text."""
    pieces, done = [], 0
    for fence in _FENCED.finditer(text) if len(text) <= _LONGEST else ():
        code = Markup(_highlighted(fence["code"], fence["language"], "")) or fence["code"]
        pieces += [_typed(text[done : fence.start()]), Markup('<pre tabindex="0"><code>{}</code></pre>').format(code)]
        done = fence.end()
    return Markup().join([*pieces, _typed(text[done:])])


def marked(text: str, marks: Sequence[tuple[int, int]]) -> Markup:
    """With those spans highlighted."""
    pieces, done = [], 0
    for start, end in sorted(marks):
        if start >= done:
            pieces.append(Markup("{}<mark>{}</mark>").format(text[done:start], text[start:end]))
            done = end
    return Markup().join([*pieces, text[done:]])


def gist(text: str) -> str:
    """One line that stands for a tool's arguments, or for any text."""
    first = next((value for value in json_object(text).values() if isinstance(value, str)), text)
    return " ".join(first[:160].split())


def unfolded(text: str) -> str:
    """A JSON object with a line for each field, and its strings unescaped. Other text is left alone."""
    lines = [
        f"{name}:{chr(10) if chr(10) in value else ' '}{value}" if isinstance(value, str) else f"{name}: {dumps(value)}"
        for name, value in json_object(text).items()
    ]
    return "\n".join(lines) or text


@lru_cache(maxsize=1024)
def _rendered(text: str) -> Markup:
    return Markup(_parser().render(text).replace("<pre>", '<pre tabindex="0">'))  # Keys can scroll long lines.


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "highlight": _highlighted})
    # A reference definition would vanish from the text.
    parser.disable("reference")
    parser.validateLink = lambda url: bool(_LINKABLE.match(url))  # type: ignore[method-assign]
    parser.add_render_rule("link_open", _link)
    parser.add_render_rule("image", _image)
    parser.add_render_rule("text", _text)
    for name in ("paragraph_open", "heading_open", "bullet_list_open", "ordered_list_open", "th_open", "td_open"):
        parser.add_render_rule(name, _block)
    parser.add_render_rule("table_open", lambda *_: '<table tabindex="0">')
    return parser


def _link(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return f'<a href="{escape(tokens[index].attrs["href"])}" {_OUTWARD}>'


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """A link, since fetching the picture would tell its host that the message was read."""
    address, label = tokens[index].attrs["src"], tokens[index].content
    if tokens[index].level:  # It may be inside a link already.
        return str(escape(label or address))
    return f'<a class="picture" href="{escape(address)}" {_OUTWARD}>{escape(label or address)}</a>'


def _text(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return str((escape if tokens[index].level else _linked)(tokens[index].content))


def _typed(text: str) -> Markup:
    return (
        Markup('<p class="typed" dir="auto">{}</p>').format(_linked(text.strip("\r\n"))) if text.strip() else Markup()
    )


def _linked(text: str) -> Markup:
    """Bare addresses become links, as in a chat app."""
    links = [Markup(f'<a href="{{0}}" {_OUTWARD}>{{0}}</a>').format(found) for found in _ADDRESS.findall(text)]
    return Markup().join(escape(piece) + link for piece, link in zip(_ADDRESS.split(text), [*links, ""], strict=True))


def _block(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    token.attrs["dir"] = "auto"
    if alignment := token.attrs.pop("style", None):  # The content policy allows no style attribute.
        token.attrs["class"] = str(alignment).replace("text-align:", "align-")
    return str(renderer.renderToken(tokens, index, *rest))


def _highlighted(code: str, language: str, _attributes: str) -> str:
    lexer = _lexer(language.lower()) if language and len(code) <= _LONGEST_HIGHLIGHTED else None
    return highlight(code, lexer, _formatter()) if lexer else ""


@lru_cache(maxsize=128)
def _lexer(language: str) -> Any:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@cache
def _formatter() -> Any:
    return HtmlFormatter(nowrap=True, classprefix="code-")
