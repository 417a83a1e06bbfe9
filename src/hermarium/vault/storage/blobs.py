"""File bytes, stored once under their SHA-256."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hermarium import disk
from hermarium.errors import BadRequest, NotFound

PIECE = 1 << 20
_SHA256 = re.compile("[0-9a-f]{64}")


class BlobLost(NotFound):
    """A record names bytes that the store doesn't have."""


class Blob(NamedTuple):
    sha256: str
    size: int


def pieces_of(path: Path, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while piece := file.read(PIECE if end is None else min(PIECE, end - file.tell())):
            yield piece


class Blobs(ABC):
    """A blob is whole and durable when `put` returns. Putting or deleting twice is harmless."""

    def __init__(self, drafts: Path) -> None:
        self.drafts = drafts

    def put(self, content: Iterable[bytes], expected: str | None = None) -> Blob:
        digest = hashlib.sha256()

        def hashed() -> Iterator[bytes]:
            for piece in content:
                digest.update(piece)
                yield piece

        draft = disk.write_draft(disk.private_folder(self.drafts), hashed())
        try:
            blob = Blob(digest.hexdigest(), draft.stat().st_size)
            if expected not in (None, blob.sha256):
                raise BadRequest(f"The bytes have SHA-256 {blob.sha256}, not {expected}.")
            self._keep(draft, blob.sha256)
        finally:
            draft.unlink(missing_ok=True)
        return blob

    @staticmethod
    def key(sha256: str) -> str:
        if not _SHA256.fullmatch(sha256):
            raise BadRequest("A SHA-256 is 64 lower-case hexadecimal digits.")
        return f"{sha256[:2]}/{sha256}"

    def read(self, sha256: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """The bytes from `start` up to `end`. Raises BlobLost at once, before any are asked for."""
        size = self.size(sha256)
        if size is None:
            raise BlobLost(f"The vault has lost blob {sha256}. Run `hermarium check`.")
        end = size if end is None else min(end, size)
        return self._read(sha256, start, end) if start < end else iter(())

    @abstractmethod
    def size(self, sha256: str) -> int | None: ...

    @abstractmethod
    def hashes(self) -> set[str]: ...

    @abstractmethod
    def delete(self, sha256: str) -> None: ...

    @abstractmethod
    def _keep(self, draft: Path, sha256: str) -> None: ...

    @abstractmethod
    def _read(self, sha256: str, start: int, end: int) -> Iterator[bytes]: ...


class FolderBlobs(Blobs):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._folder = folder

    def _keep(self, draft: Path, sha256: str) -> None:
        path = self._folder / self.key(sha256)
        disk.private_folder(path.parent)
        disk.publish(draft, path)

    def _read(self, sha256: str, start: int, end: int) -> Iterator[bytes]:
        return pieces_of(self._folder / self.key(sha256), start, end)

    def size(self, sha256: str) -> int | None:
        path = self._folder / self.key(sha256)
        return path.stat().st_size if path.exists() else None

    def hashes(self) -> set[str]:
        return {path.name for path in self._folder.glob("??/*")}

    def delete(self, sha256: str) -> None:
        (self._folder / self.key(sha256)).unlink(missing_ok=True)
