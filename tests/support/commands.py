"""Drives Hermarium as a user does: by its command, and over HTTP."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2
from click.testing import CliRunner
from starlette.testclient import TestClient

from hermarium.cli import main
from hermarium.vault import Vault
from hermarium.web.app import create_app
from tests.support import TOKEN


def eventually(check, seconds=60):
    """Wait for `check` to give something true, and return it."""
    deadline = time.monotonic() + seconds
    while not (outcome := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return outcome


def bearer(token=TOKEN):
    return {"Authorization": f"Bearer {token}"}


class Hermarium:
    """One data folder. `variables` are set for its commands, on top of the test's environment."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.variables = {name: str(value) for name, value in {"HERMARIUM_HOME": folder, **variables}.items()}

    def configure(self, **settings):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "config.yaml").write_text(json.dumps(settings, default=str), encoding="utf-8")

    def run(self, *arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, self.variables, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def said(self, session, *arguments):
        """The texts of a session, without notices and tool calls."""
        messages = self.json("show", session, *arguments)["messages"]
        return [message["text"] for message in messages if message["role"] != "notice" and message["text"]]

    def start(self, *arguments, **options):
        """As a process of its own."""
        command = [sys.executable, "-m", "hermarium", *map(str, arguments)]
        return subprocess.Popen(command, env=os.environ | self.variables, **options)

    @contextmanager
    def app(self, token=TOKEN):
        """A client of the app in this process. It doesn't sync."""
        with (
            Vault(self.folder) as vault,
            TestClient(create_app(vault), "http://127.0.0.1", headers=bearer(token)) as client,
        ):
            yield client

    @contextmanager
    def serving(self, command="serve", port=0):
        """A client of a real server, which follows the sources. `client.process` is the server."""
        with self.start(command, "--no-browser", "--port", port, "--json", stdout=subprocess.PIPE) as process:
            try:
                url = json.loads(process.stdout.readline())["url"].partition("/?")[0]
                with httpx2.Client(base_url=url, headers=bearer(), timeout=60, trust_env=False) as client:
                    client.process = process
                    yield client
            finally:
                process.terminate()
