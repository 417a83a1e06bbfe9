"""Private files that survive a crash."""

import os
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

lazy import psutil


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_durably(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Leave the whole new file at `path`, readable by its owner alone, or the old one."""
    draft = write_draft(private_folder(path.parent), content)
    publish(draft, path)


def write_draft(folder: Path, content: bytes | Iterable[bytes]) -> Path:
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=f".draft-{os.getpid()}-")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.writelines([content] if isinstance(content, bytes) else content)
            draft.flush()
            os.fsync(draft.fileno())
    except BaseException:
        Path(name).unlink()
        raise
    return Path(name)


def remove_abandoned_drafts(folder: Path) -> None:
    """Those whose process has died."""
    for draft in folder.glob(".draft-*"):
        process = draft.name.split("-")[1]
        if not (process.isdecimal() and psutil.pid_exists(int(process))):
            draft.unlink(missing_ok=True)


def publish(draft: Path, path: Path) -> None:
    draft.replace(path)
    if os.name == "posix":  # Windows can't open a folder, and needs no such sync.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def stamp(*paths: Path) -> str:
    """Changes whenever one of the files does, without opening any. An empty file is as good as none."""
    marks = []
    for path in paths:
        try:
            status = path.stat()
        except FileNotFoundError, NotADirectoryError:
            marks.append("-")
        else:
            marks.append(
                f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
                if status.st_size or stat.S_ISDIR(status.st_mode)
                else "-"
            )
    return " ".join(marks)
