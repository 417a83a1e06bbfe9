"""The service managers are stand-ins that note how they were called."""

import os
import plistlib
import sys
from xml.etree import ElementTree

import pytest

from hermarium.ops.service import service_for

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


@pytest.fixture
def calls(tmp_path, monkeypatch):
    answers = {"systemctl": "active", "launchctl": '"PID" = 7;', "schtasks": "", "powershell": "Running"}
    for name, answer in answers.items():
        (tmp_path / name).write_text(
            f"#!/bin/sh\necho \"$*\" >> '{tmp_path}/calls'\necho '{answer}'\n", encoding="utf-8"
        )
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HERMES_HOME", "/srv/100% <hermes>")
    return lambda: (tmp_path / "calls").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("platform", "start", "stop"),
    [("linux", "restart", "disable --now"), ("darwin", "load -w", "unload"), ("win32", "/Run", "/Delete")],
)
def test_install_starts_the_service_and_uninstall_removes_it(calls, tmp_path, platform, start, stop):
    service = service_for(tmp_path / "data", platform)
    assert not service.status().installed
    assert service.install().running
    assert start in calls()
    assert not service.uninstall().installed
    assert stop in calls().rpartition(start)[2]


def test_each_definition_restarts_the_server_with_the_same_homes_and_holds_no_token(calls, tmp_path):
    unit, plist, task = (service_for(tmp_path, platform).definition() for platform in ("linux", "darwin", "win32"))
    assert all(line in unit.decode() for line in ("Restart=always", 'Environment="HERMES_HOME=/srv/100%% <hermes>"'))
    agent = plistlib.loads(plist)
    assert (agent["KeepAlive"], agent["ProgramArguments"][:4]) == (True, [sys.executable, "-m", "hermarium", "serve"])
    assert "HERMARIUM_TOKEN" not in agent["EnvironmentVariables"]
    assert "/srv/100% <hermes>" in ElementTree.fromstring(task).findtext(".//{*}Arguments")


def test_a_machine_with_no_manager_is_told_so_and_keeps_no_file(hermarium, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "supervisor" in hermarium.run("service", "install", status=1).stderr
    assert not hermarium.json("service", "status")["installed"]
