"""Copies files into the vault before their harness deletes them."""

import hashlib
import mimetypes
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from hermarium.codec import plain, stable_id
from hermarium.harnesses.source import Attachment, Source
from hermarium.model import File
from hermarium.sync.batches import BatchWriter
from hermarium.vault.storage.blobs import pieces_of
from hermarium.vault.writing.sync_state import SyncState

_UNKNOWN_TYPE = "application/octet-stream"
# Python's own table, not the system's, so that a file has the same type on every machine.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".ogg": "audio/ogg",
    ".oga": "audio/ogg",
    ".m4a": "audio/mp4",
    ".webp": "image/webp",
    ".md": "text/markdown",
    ".log": "text/plain",
    ".yaml": "text/yaml",
    ".yml": "text/yaml",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
}


def media_type_of(name: str, stated: str | None = None) -> str:
    if stated and "*" not in stated:
        return stated
    return _TYPES.get(Path(name).suffix.lower(), _UNKNOWN_TYPE)


class FileTaker:
    def __init__(self, ledger: SyncState, source: Source, outbox: BatchWriter) -> None:
        self._ledger, self._source, self._outbox = ledger, source, outbox
        self.changed: set[str] = set()

    @cached_property
    def _known(self) -> dict[str, dict[str | None, File]]:
        """By path, then by message."""
        known: dict[str, dict[str | None, File]] = {}
        for file in self._ledger.files():
            known.setdefault(file.path, {})[file.message] = file
        return known

    @cached_property
    def _forgotten(self) -> set[str]:
        return self._ledger.forgotten("file")

    def attach(self, attachment: Attachment, session: str, message: str, at: float) -> None:
        """Give a message its file, or bytes that it lacked."""
        cache_path = self._source.cache_path(attachment)
        path = plain(cache_path or attachment.path or attachment.name)
        same_path = self._known.setdefault(path, {})
        file = same_path.get(message)
        if file and file.sha256:
            if attachment.path and attachment.data and hashlib.sha256(attachment.data).hexdigest() != file.sha256:
                # The model was sent another version, such as a smaller one, and the row refers to that.
                self.attach(replace(attachment, path="", name=f"sent_{attachment.name}"), session, message, at)
            return
        if file is None:
            loose = same_path.pop(None, None)
            file = replace(
                self._file(stable_id(message, path) if loose is None else loose.id, attachment, path, at),
                session=session,
                message=message,
            )
            # A name in the cache is never used twice, so bytes taken under it earlier are the same bytes.
            twin = next((each for each in (loose, *same_path.values()) if each and each.sha256), None)
            if twin and cache_path and not attachment.data:
                self._keep(replace(file, sha256=twin.sha256, size=twin.size))
                return
        if file.id not in self._forgotten:
            filled = self._with_bytes(file, attachment)
            if filled != same_path.get(message) and (filled.sha256 or not attachment.doubtful):
                self._keep(filled)

    def take_cached(self) -> None:
        """Files that no message names, or none yet. One that has grown was still being written."""
        for attachment in self._source.cached_files():
            path = plain(self._source.cache_path(attachment) or attachment.path)
            try:
                status = Path(attachment.path).stat()
            except FileNotFoundError:
                continue
            files = list(self._known.get(path, {}).values()) or [
                self._file(stable_id(path), attachment, path, status.st_mtime)
            ]
            for file in files:
                if (file.size is None or file.size < status.st_size) and file.id not in self._forgotten:
                    filled = self._with_bytes(file, attachment)
                    if filled != file and filled.sha256:
                        self._keep(filled)

    @staticmethod
    def _file(file_id: str, attachment: Attachment, path: str, at: float) -> File:
        media_type = media_type_of(attachment.name, attachment.media_type)
        return File(
            id=file_id, name=attachment.name, direction=attachment.direction, at=at, path=path, media_type=media_type
        )

    def _with_bytes(self, file: File, attachment: Attachment) -> File:
        if attachment.data is not None:
            content = iter([attachment.data])
        else:
            place = self._source.locate(attachment, file.at)
            if isinstance(place, str):
                return file if file.sha256 else replace(file, missing=place)
            content = pieces_of(place)
        try:
            blob = self._ledger.vault.blobs.put(content)
        except OSError as error:
            if attachment.data is not None or error.filename != str(place):
                raise  # Our disk failed, not their file.
            return file if file.sha256 else replace(file, missing=f"unreadable: {error.strerror}")
        return replace(file, sha256=blob.sha256, size=blob.size, missing=None)

    def _keep(self, file: File) -> None:
        self._known.setdefault(file.path, {})[file.message] = self._outbox.files[file.id] = file
        self.changed.add(file.id)
