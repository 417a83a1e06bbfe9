"""Where harnesses keep their files."""

import os
from collections.abc import Iterator
from pathlib import Path


def variable(name: str) -> Path | None:
    value = os.environ.get(name, "").strip()
    return Path(Path(value).expanduser()).absolute() if value else None


def data_home() -> Path:
    """OpenCode and Goose follow this convention on macOS too."""
    return variable("XDG_DATA_HOME") or Path.home() / ".local" / "share"


def files_under(folder: Path, endings: tuple[str, ...], faults: list[OSError], depth: int = 8) -> Iterator[Path]:
    """In order of name. A folder that can't be listed goes into `faults`, and one that isn't there is empty."""
    try:
        with os.scandir(folder) as listing:
            found = sorted((each.name, each.is_dir()) for each in listing if not each.name.startswith("._"))
    except FileNotFoundError:
        return
    except OSError as error:
        faults.append(error)
        return
    for name, is_folder in found:
        if is_folder and depth:
            yield from files_under(folder / name, endings, faults, depth - 1)
        elif not is_folder and name.lower().endswith(endings):
            yield folder / name
