"""Runs `hermarium serve` as a user service that starts at sign-in and restarts itself."""

import os
import plistlib
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from xml.sax.saxutils import escape

from msgspec import Struct

from hermarium import disk
from hermarium.errors import HermariumError

# What chooses the data folder, the sources and the address. The token is left out: a service reads its file.
_CARRIED = ("HERMES_HOME", "STATE_DB", "PORT", "HOST", "TZ", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
_SERVE = ["-m", "hermarium", "serve", "--no-browser", "--quiet"]


class Status(Struct):
    manager: str
    installed: bool
    running: bool
    path: str


class Service(ABC):
    manager: str
    path: Path

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.variables = {"HERMARIUM_HOME": str(folder)} | {
            name: os.environ[name] for name in _CARRIED if name in os.environ
        }

    def install(self) -> Status:
        """Installing again takes up a new path or environment."""
        existed = self.path.exists()
        disk.write_durably(self.path, self.definition())
        try:
            self._start()
        except HermariumError:
            if not existed:
                self.path.unlink()
            raise
        return self.status()

    def uninstall(self) -> Status:
        if self.path.exists():
            self._stop()
            self.path.unlink()
        return self.status()

    def status(self) -> Status:
        return Status(self.manager, self.path.exists(), self.path.exists() and self._running(), str(self.path))

    @abstractmethod
    def definition(self) -> bytes: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _running(self) -> bool: ...

    def _run(self, *command: str, must_work: bool = True) -> str:
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
        except FileNotFoundError:
            raise HermariumError(
                f"There is no `{command[0]}` here. Run `hermarium serve` under your own supervisor."
            ) from None
        if must_work and done.returncode:
            raise HermariumError(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()}")
        return done.stdout


class Systemd(Service):
    manager = "systemd"
    _UNIT = "hermarium.service"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", self._UNIT)

    def definition(self) -> bytes:
        def quoted(word: str) -> str:
            return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%").replace("\n", "\\n"))

        lines = [
            *("[Unit]", "Description=Hermarium", "StartLimitIntervalSec=0", "", "[Service]"),
            f"ExecStart={quoted(sys.executable)} {' '.join(_SERVE)}",
            *(f"Environment={quoted(f'{name}={value}')}" for name, value in self.variables.items()),
            *("Restart=always", "RestartSec=5", "", "[Install]", "WantedBy=default.target", ""),
        ]
        return "\n".join(lines).encode()

    def _start(self) -> None:
        for arguments in (["daemon-reload"], ["enable", self._UNIT], ["restart", self._UNIT]):
            self._run("systemctl", "--user", *arguments)

    def _stop(self) -> None:
        self._run("systemctl", "--user", "disable", "--now", self._UNIT)

    def _running(self) -> bool:
        return self._run("systemctl", "--user", "is-active", self._UNIT, must_work=False).strip() == "active"


class Launchd(Service):
    manager = "launchd"
    _LABEL = "org.hermarium.serve"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._LABEL}.plist"

    def definition(self) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._LABEL,
                "ProgramArguments": [sys.executable, *_SERVE],
                "EnvironmentVariables": self.variables,
                "RunAtLoad": True,
                "KeepAlive": True,
                "StandardErrorPath": str(self.folder / "service.log"),
            }
        )

    def _start(self) -> None:
        self._stop()
        self._run("launchctl", "load", "-w", str(self.path))

    def _stop(self) -> None:
        self._run("launchctl", "unload", str(self.path), must_work=False)

    def _running(self) -> bool:
        return '"PID"' in self._run("launchctl", "list", self._LABEL, must_work=False)


class TaskScheduler(Service):
    manager = "Task Scheduler"
    _TASK = "Hermarium"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.path = folder / "service-task.xml"

    def definition(self) -> bytes:
        # A task has no environment of its own. The repeating trigger restarts it, whatever its exit status was.
        script = f"import os, runpy; os.environ.update({self.variables!r}); runpy.run_module('hermarium')"
        user = escape("\\".join(filter(None, map(os.environ.get, ("USERDOMAIN", "USERNAME")))))
        return f"""<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <Repetition><Interval>PT1M</Interval></Repetition><StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions><Exec>
    <Command>{escape(str(Path(sys.executable).with_name("pythonw.exe")))}</Command>
    <Arguments>{escape(subprocess.list2cmdline(["-c", script, *_SERVE[2:]]))}</Arguments>
  </Exec></Actions>
</Task>
""".encode("utf-16")

    def _start(self) -> None:
        self._run("schtasks", "/Create", "/F", "/TN", self._TASK, "/XML", str(self.path))
        self._run("schtasks", "/End", "/TN", self._TASK, must_work=False)
        self._run("schtasks", "/Run", "/TN", self._TASK)

    def _stop(self) -> None:
        self._run("schtasks", "/End", "/TN", self._TASK, must_work=False)
        self._run("schtasks", "/Delete", "/F", "/TN", self._TASK)

    def _running(self) -> bool:
        state = f"(Get-ScheduledTask {self._TASK}).State"  # schtasks would answer in the system's language.
        return self._run("powershell", "-NoProfile", "-Command", state, must_work=False).strip() == "Running"


def service_for(folder: Path, platform: str = sys.platform) -> Service:
    return {"darwin": Launchd, "win32": TaskScheduler}.get(platform, Systemd)(folder)
