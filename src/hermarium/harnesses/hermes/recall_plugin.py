"""Installs the recall plugin in a profile, and takes it out again."""

import shutil
import sys
from functools import partial
from pathlib import Path

from hermarium.codec import dumps
from hermarium.harnesses.folders import variable
from hermarium.harnesses.hermes import plugin_files
from hermarium.harnesses.hermes.config_edit import edit_config
from hermarium.plugin import recall


def install(home: Path, data_folder: Path) -> None:
    """Hermes runs this very Python, whatever its own PATH has. `-P` keeps its working folder off the import path."""
    variables = {
        "HERMARIUM_HOME": str(data_folder),
        "HERMES_HOME": str(home),
        "STATE_DB": str(variable("STATE_DB") or ""),
    }
    pointer = dumps({"command": [sys.executable, "-P", "-m", "hermarium", "recall", "answer"], "variables": variables})
    edit_config(home / "config.yaml", {"plugins": partial(plugin_files.enable, recall.NAME)})
    files = plugin_files.files_in(Path(recall.__file__).parent)
    plugin_files.write(_folder_in(home), files | {recall.POINTER: pointer.encode()})
    # While it loads plugins, Hermes 0.22 goes by this list from its last launch. Its next session would lack the tool.
    (home / "cache" / "plugin_toolset_keys.json").unlink(missing_ok=True)


def uninstall(home: Path) -> None:
    edit_config(home / "config.yaml", {"plugins": partial(plugin_files.unlist, recall.NAME)})
    if _folder_in(home).exists():
        shutil.rmtree(_folder_in(home))


def _folder_in(home: Path) -> Path:
    return home / "plugins" / recall.NAME
