"""Copies files into the vault before their harness deletes them, and keeps each with its message."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from hermarium.codec import plain
from hermarium.days import DAY
from hermarium.derive.ids import file_id, loose_file_id
from hermarium.derive.messages import CarriedFile
from hermarium.harnesses.source import Attachment, Source
from hermarium.media_types import media_type_of
from hermarium.model import File
from hermarium.sync.batches import BatchWriter
from hermarium.vault.storage.blobs import pieces_of
from hermarium.vault.writing.sync_state import SyncState

_LONGEST_INLINED = 1 << 20
_CLOCK_SLACK = 2.0


class FileKeeper:
    """Bytes that were once kept for a message never change. Without `source`, the kept files are only rearranged."""

    def __init__(
        self, state: SyncState, batches: BatchWriter, key_of: Callable[[str], str], source: Source | None
    ) -> None:
        self._state, self._batches, self._key_of, self._source = state, batches, key_of, source
        self._blobs = state.vault.blobs
        self._sent: dict[str, list[tuple[File, Attachment]]] = defaultdict(list)  # By path, awaiting their bytes.
        self._inline: set[str] = set()
        self.changed: set[str] = set()

    @cached_property
    def _by_path(self) -> dict[str, dict[str | None, File]]:
        """Then by message."""
        known: dict[str, dict[str | None, File]] = {}
        for file in self._state.files():
            known.setdefault(file.path, {})[file.message] = file
        return known

    @cached_property
    def _paths_of(self) -> defaultdict[str | None, set[str]]:
        paths = defaultdict[str | None, set[str]](set)
        for path, files in self._by_path.items():
            for message in files:
                paths[message].add(path)
        return paths

    @cached_property
    def _forgotten(self) -> set[str]:
        return self._state.forgotten("file")

    def keep_inline(self, data: bytes) -> None:
        """Bytes that a row held must be durable before the row that names them."""
        self._inline.add(self._blobs.put([data]).sha256)

    def document(self, path: str) -> str | None:
        """The text of a cached file, which is kept with this very sync if it isn't yet."""
        kept = next((each for each in self._by_path.get(plain(self._key_of(path)), {}).values() if each.sha256), None)
        if kept and kept.sha256 and self._blobs.size(kept.sha256) is not None:
            pieces = self._blobs.read(kept.sha256, 0, _LONGEST_INLINED)
        elif self._source and isinstance(place := self._source.locate(Attachment(path, "", "inbound"), 0), Path):
            pieces = pieces_of(place, 0, _LONGEST_INLINED)
        else:
            return None
        try:
            return b"".join(pieces).decode("utf-8", "replace")
        except OSError:
            return None

    def follow(self, old: str, new: str, session: str) -> None:
        """Hand a message's files to the one that has taken its place."""
        for path in self._paths_of.pop(old, ()):
            file = self._by_path[path].pop(old)
            heir = self._by_path[path].get(new)
            if heir is None or (file.sha256 and not heir.sha256):
                uid = heir.id if heir else file.id if file.id == loose_file_id(path) else file_id(new, path)
                self._keep(heir := replace(file, id=uid, message=new, session=session))
            if heir.id != file.id:
                self._batches.files.pop(file.id, None)
                self._batches.derived.old_ids[file.id] = heir.id
                self._batches.derived.removed.append(file.id)

    def attach(self, carried: CarriedFile) -> None:
        """Give a message its file, or bytes that it lacked."""
        attachment = carried.attachment
        path = plain(self._key_of(attachment.path) if attachment.path else attachment.name)
        same_path = self._by_path.setdefault(path, {})
        file = same_path.get(carried.message)
        if file and file.sha256:
            self._review(file, carried)
        elif self._source:
            file = file or self._new_file(carried, path)
            received = (each for each in same_path.values() if each.sha256 and each.direction == "inbound")
            if file.id in self._forgotten:
                return
            if attachment.sha256:
                self._fill(file, attachment)
            elif path != attachment.path and (twin := next(received, None)):
                # Hermes never gives two files that it receives one name, so these are the same bytes.
                self._keep(replace(file, sha256=twin.sha256, size=twin.size, missing=None))
            elif attachment.direction == "outbound":
                self._sent[path].append((file, attachment))
            else:
                self._fill(file, attachment)

    def take_sent(self) -> None:
        """A bot may write a file again and send it again. What is there now is then only the last message's."""
        for path, waiting in self._sent.items():
            files = [*(file for file, _ in waiting), *(each for each in self._by_path[path].values() if each.message)]
            last = max(file.at for file in files)
            for file, attachment in waiting:
                self._fill(file, attachment, sent_again=file.at < last)
        self._sent.clear()

    def take_cached(self) -> None:
        """Files that no message names, or none yet. One that was received and has grown was still being written."""
        for attachment in self._source.cached_files() if self._source else ():
            path = plain(self._key_of(attachment.path))
            try:
                status = Path(attachment.path).stat()
            except FileNotFoundError:
                continue
            loose = File(id=loose_file_id(path), at=status.st_mtime, **_described(attachment, path))
            for file in list(self._by_path.get(path, {}).values()) or [loose]:
                unfinished = (file.size or 0) < status.st_size or file.size is None
                if (
                    unfinished
                    and (file.message is None or file.direction == "inbound")
                    and file.id not in self._forgotten
                ):
                    self._fill(file, replace(attachment, doubtful=True), at=status.st_mtime)

    def unsettled(self) -> list[File]:
        """The files that no message names, and that one still might."""
        loose = (files[None] for files in self._by_path.values() if None in files)
        return [file for file in loose if file.id in self.changed or file.at > time.time() - DAY]

    def drop_unclaimed(self) -> None:
        """Delete the inline bytes that turned out to belong to no message, such as a forgotten one's."""
        self._state.delete_unnamed_blobs(self._inline)
        self._inline = set()

    def _review(self, file: File, carried: CarriedFile) -> None:
        attachment = carried.attachment
        if attachment.path and attachment.sha256 not in (None, file.sha256):
            # The model was sent another version, such as a smaller one, and the row refers to that.
            self.attach(replace(carried, attachment=replace(attachment, path="", name=f"sent_{attachment.name}")))
        vouched = attachment.vouched or attachment.sha256 == file.sha256
        if file.withheld and (self._source.may_share(file.path, vouched=vouched) if self._source else vouched):
            self._keep(replace(file, withheld=False))

    def _new_file(self, carried: CarriedFile, path: str) -> File:
        file = File(id=file_id(carried.message, path), at=carried.at, **_described(carried.attachment, path))
        file.session, file.message = carried.session, carried.message
        loose = self._by_path[path].get(None)
        if loose is None or (file.direction == "outbound" and loose.at > carried.at + _CLOCK_SLACK):
            return file
        del self._by_path[path][None]
        return replace(file, id=loose.id, sha256=loose.sha256, size=loose.size)

    def _fill(self, file: File, attachment: Attachment, *, at: float | None = None, sent_again: bool = False) -> None:
        assert self._source is not None
        if attachment.sha256 and (size := self._blobs.size(attachment.sha256)) is not None:
            filled = replace(file, sha256=attachment.sha256, size=size, missing=None)
        elif isinstance(place := self._source.locate(attachment, at or file.at, sent_again=sent_again), str):
            filled = file if file.sha256 else replace(file, missing=place)
        else:
            filled = self._copied(file, place)
        if filled != self._by_path.get(file.path, {}).get(file.message) and (filled.sha256 or not attachment.doubtful):
            self._keep(filled)

    def _copied(self, file: File, place: Path) -> File:
        try:
            blob = self._blobs.put(pieces_of(place))
        except OSError as error:
            if error.filename != str(place):
                raise  # Our disk failed, not their file.
            return file if file.sha256 else replace(file, missing=f"unreadable: {error.strerror}")
        return replace(file, sha256=blob.sha256, size=blob.size, missing=None)

    def _keep(self, file: File) -> None:
        self._by_path.setdefault(file.path, {})[file.message] = self._batches.files[file.id] = file
        self._paths_of[file.message].add(file.path)
        self.changed.add(file.id)


def _described(attachment: Attachment, path: str) -> dict[str, Any]:
    media_type = media_type_of(attachment.name, attachment.media_type)
    return {"name": attachment.name, "direction": attachment.direction, "path": path, "media_type": media_type}
