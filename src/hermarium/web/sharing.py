"""History as one HTML page that needs nothing else, with secrets masked."""

import base64
from contextlib import suppress
from pathlib import Path
from typing import IO

from markupsafe import Markup

from hermarium.codec import plain
from hermarium.errors import NotFound
from hermarium.history.export import Selection, masked_entries
from hermarium.history.files import kind_of
from hermarium.model import File
from hermarium.redact import mask
from hermarium.vault import View
from hermarium.web.language import Reader
from hermarium.web.pages import speaking_to, templates

_LARGEST_EMBEDDED = 5_000_000
_STYLES = [Path(__file__).with_name("static") / name for name in ("app.css", "thread.css")]


def write_page(view: View, selection: Selection, who: Reader, target: IO[bytes]) -> None:
    """Pictures are embedded. Other files are only named, since a secret inside one can't be masked."""

    def embedded(file: File) -> str | None:
        if file.sha256 and kind_of(file) == "image" and (file.size or 0) <= _LARGEST_EMBEDDED:
            with suppress(NotFound):
                content = b"".join(view.vault.blobs.read(file.sha256))
                return f"data:{file.media_type};base64,{base64.b64encode(content).decode()}"
        return None

    with speaking_to(who):
        pieces = templates.get_template("history/shared.html").generate(
            language=who.language,
            styles=Markup("\n".join(path.read_text(encoding="utf-8") for path in _STYLES)),
            bot=selection.bot,
            title=selection.title and mask(selection.title),
            days=list(selection.messages),
            entries=masked_entries(view, selection),
            embedded=embedded,
        )
        target.writelines(plain(piece).encode() for piece in pieces)
