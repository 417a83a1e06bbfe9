"""The text in a document. Anyone in a chat can send one, so PDF and Word files are read in a process that may die."""

import io
from collections.abc import Iterable, Iterator
from typing import Any
lazy import multiprocessing
lazy import zipfile
lazy from multiprocessing.connection import Connection
lazy from multiprocessing.process import BaseProcess

lazy import docx
lazy import pypdfium2  # type: ignore[import-untyped]

from hermarium.decoding import decoded

LONGEST = 1_000_000  # Characters.
_PATIENCE = 30  # Seconds for one document.
_LARGEST_UNPACKED = 200_000_000  # Bytes.
_PDF, _WORD = "application/pdf", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
MEDIA_TYPES = ("text/plain", "text/markdown", "text/csv", "text/tab-separated-values", _PDF, _WORD)


class Extractor:
    def __init__(self) -> None:
        self._worker: tuple[BaseProcess, Connection] | None = None

    def text_of(self, media_type: str, content: bytes) -> str:
        """Empty for a scan, and for a file that is damaged, locked or too slow to read."""
        if media_type not in (_PDF, _WORD):
            return decoded(content[: 4 * LONGEST])[:LONGEST]
        _, pipe = self._worker = self._worker or _start()
        try:
            pipe.send((media_type, content))
            if pipe.poll(_PATIENCE):
                return str(pipe.recv())
        except EOFError, OSError:
            pass
        self.close()
        return ""

    def close(self) -> None:
        if self._worker:
            (process, pipe), self._worker = self._worker, None
            process.kill()
            process.join()
            pipe.close()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        ours.recv()  # So that a worker that can't start is an error, and not taken for a run of empty documents.
    except EOFError:
        raise OSError("The process that reads documents didn't start.") from None
    return process, ours


def _serve(pipe: Connection) -> None:
    pipe.send(None)
    while True:
        try:
            media_type, content = pipe.recv()
        except EOFError, KeyboardInterrupt:
            return
        try:
            text = _joined(_pdf_pages(content) if media_type == _PDF else _word_lines(content))
        except ImportError:
            raise
        except Exception:  # Each library has errors of its own for a damaged file.
            text = ""
        pipe.send(text)


def _joined(parts: Iterable[str]) -> str:
    text = io.StringIO()
    for part in parts:
        if text.write(f"{part}\n") and text.tell() >= LONGEST:
            break
    return text.getvalue()[:LONGEST]


def _pdf_pages(content: bytes) -> Iterator[str]:
    for page in pypdfium2.PdfDocument(content):
        # PDFium leaves a mark where a hyphen broke a word at the end of a line.
        yield page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "")


def _word_lines(content: bytes) -> Iterator[str]:
    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) <= _LARGEST_UNPACKED:
        yield from _lines_in(docx.Document(io.BytesIO(content)))


def _lines_in(container: Any) -> Iterator[str]:
    for block in container.iter_inner_content():
        if hasattr(block, "rows"):
            yield from (" | ".join(" ".join(_lines_in(cell)) for cell in row.cells) for row in block.rows)
        else:
            yield block.text
