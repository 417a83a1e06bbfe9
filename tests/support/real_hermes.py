"""Runs the real Hermes Agent, with a scratch HOME and no connection but loopback.

    with ModelServer() as model, RealHermes(home, model) as hermes:
        session = hermes.chat("Hello").session
        hermes.chat("And again", resume=session)

Hermes is installed once, under `.cache/`. Set TEST_HERMES to the program or environment of another.
"""

import functools
import json
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock
from ruamel.yaml import YAML

from tests.support.commands import eventually
from tests.support.model_server import MODEL
from tests.support.telegram import OWNER

VERSION = "0.19.0"
REQUIREMENTS = [f"hermes-agent[anthropic,mcp,web]=={VERSION}", "python-telegram-bot[webhooks]==22.6", "aiohttp==3.14.1"]
SERVE_TOKEN = "the-test-token-of-hermes-serve"

_CACHE = Path(__file__).parents[2] / ".cache"
_REAL_ENVIRONMENT = dict(os.environ)  # Taken on import, before a test swaps HOME: uv needs the real configuration.
_TOOLSETS = ["terminal", "file", "todo", "delegation", "clarify"]
_QUIET = {
    "platform_toolsets": {"cli": _TOOLSETS, "telegram": _TOOLSETS},
    "agent": {"environment_probe": False},
    "approvals": {"mode": "manual", "destructive_slash_confirm": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "memory": {"memory_enabled": False, "user_profile_enabled": False, "nudge_interval": 0},
    "skills": {"creation_nudge_interval": 0},
    "curator": {"enabled": False},
    "model_catalog": {"enabled": False},
    "stt": {"enabled": False},
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
}


@functools.cache
def programs():
    """The folder with Hermes' `hermes` and `python`, installed if need be."""
    scripts = "Scripts" if os.name == "nt" else "bin"
    if ready := _REAL_ENVIRONMENT.get("TEST_HERMES"):
        return Path(ready).parent if Path(ready).is_file() else Path(ready, scripts)
    folder = _CACHE / f"hermes-{VERSION}"
    receipt, wanted = folder / "installed.txt", "\n".join(REQUIREMENTS)
    _CACHE.mkdir(exist_ok=True)
    with FileLock(_CACHE / "hermes.lock"):
        if not receipt.exists() or receipt.read_text(encoding="utf-8") != wanted:
            uv = [_REAL_ENVIRONMENT.get("UV", "uv"), "--quiet"]
            _run([*uv, "venv", "--clear", "--no-project", "--python", ">=3.11,<3.14", folder], env=_REAL_ENVIRONMENT)
            _run(
                [*uv, "pip", "install", "--compile-bytecode", "--python", folder, *REQUIREMENTS], env=_REAL_ENVIRONMENT
            )
            receipt.write_text(wanted, encoding="utf-8")
    return folder / scripts


class Chat(NamedTuple):
    session: str
    output: str


class Served(NamedTuple):
    url: str
    token: str
    process: subprocess.Popen


class RealHermes:
    """Hermes under the scratch `home`, talking to a `ModelServer`. Keywords go to `configure`."""

    def __init__(self, home, model, **settings):
        self.home, self.model = Path(home), model
        self.root = self.home / ".hermes"
        (self.home / "tmp").mkdir(parents=True, exist_ok=True)
        self._closed_port = socket.socket()  # Bound and never listening, so whatever goes to the proxy is refused.
        self._closed_port.bind(("127.0.0.1", 0))
        self.configure(**settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed_port.close()

    def folder(self, profile=None):
        return self.root / "profiles" / profile if profile else self.root

    def configure(self, profile=None, api_mode="chat_completions", **settings):
        """Write a profile's config.yaml afresh, with `settings` merged into the defaults."""
        folder = self.folder(profile)
        folder.mkdir(parents=True, exist_ok=True)
        provider = {"name": "local", "base_url": self.model.base_url, "api_key": "not-a-key", "api_mode": api_mode}
        model = {"provider": "custom:local", "default": MODEL, "context_length": 1_000_000}
        own = {"model": model, "custom_providers": [provider], "terminal": {"cwd": str(self.home)}}
        YAML().dump(json.loads(json.dumps(_merged(_QUIET | own, settings))), folder / "config.yaml")
        # A fresh answer in its cache is the only way to stop Hermes looking for updates.
        answer = {"ts": time.time(), "behind": 0, "rev": None, "ver": VERSION}
        (folder / ".update_check").write_text(json.dumps(answer), encoding="utf-8")
        return folder

    def amend(self, profile=None, **settings):
        """Merge `settings` into a profile's config.yaml as it stands."""
        path = self.folder(profile) / "config.yaml"
        YAML().dump(_merged(YAML().load(path), settings), path)

    def environment(self, **variables):
        proxy = f"http://127.0.0.1:{self._closed_port.getsockname()[1]}"
        proxies = {"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": "127.0.0.1,127.0.0.2"}
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "PATH": os.pathsep.join([str(programs()), os.defpath]),
            "HOME": str(self.home.parent),  # Under pytest, Hermes 0.22 takes ~/.hermes for a real one, and refuses it.
            "TMPDIR": str(self.home / "tmp"),
            "HERMES_HOME": str(self.root),
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "HERMES_SKIP_NODE_BOOTSTRAP": "1",
            "HERMES_STREAM_RETRIES": "0",  # These are made below any hook.
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "TZ": "UTC",
            **variables,
        }

    def run(self, *arguments, profile=None, check=True):
        """Run `hermes` to its end."""
        return _run(self._command(arguments, profile), check, env=self.environment(), cwd=self.home)

    def python(self, code, profile=None):
        """Run code with Hermes' own modules at hand, and return what it printed."""
        environment = self.environment(HERMES_HOME=str(self.folder(profile)))
        return _run([programs() / "python", "-c", code], env=environment, cwd=self.home).stdout

    def chat(self, text, resume=None, profile=None, check=True):
        """One turn on the command line, in a new session or in the one that `resume` names by id or title."""
        done = self.run(
            "chat", "-Q", "-q", text, *(["--resume", resume] if resume else []), profile=profile, check=check
        )
        session = re.search(r"session_id: (\S+)", done.stderr + done.stdout)
        return Chat(session and session[1], done.stdout)

    @contextmanager
    def serve(self, host="127.0.0.1", port=0, profile=None, **variables):
        """`hermes serve`. On 127.0.0.2, which is still loopback, it asks for a password instead of the token."""
        arguments = ["serve", "--host", host, "--port", port]
        variables = {"HERMES_DASHBOARD_SESSION_TOKEN": SERVE_TOKEN} | variables
        with self._started(arguments, profile, variables) as (process, log):
            ready = eventually(lambda: re.search(r"HERMES_BACKEND_READY port=(\d+)", log()), 120)
            yield Served(f"http://{host}:{ready[1]}", SERVE_TOKEN, process)

    @contextmanager
    def gateway(self, telegram, profile=None, **variables):
        """The gateway, polling a `Telegram` stand-in."""
        addresses = {"base_url": f"{telegram.url}/bot", "base_file_url": f"{telegram.url}/file/bot"}
        self.amend(profile, platforms={"telegram": {"extra": addresses}})
        variables = {
            "TELEGRAM_BOT_TOKEN": "123456:stand-in",
            "TELEGRAM_ALLOWED_USERS": str(OWNER),
            "TELEGRAM_HOME_CHANNEL": str(OWNER),
            "TELEGRAM_PROXY": telegram.url,  # This client would use the closed proxy even for loopback.
            "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1",
        } | variables
        telegram.polled.clear()
        with self._started(["gateway", "run"], profile, variables) as (process, log):
            eventually(lambda: log() is not None and telegram.polled.is_set(), 120)
            yield process

    def _command(self, arguments, profile):
        return [programs() / "hermes", *(["-p", profile] if profile else []), *map(str, arguments)]

    @contextmanager
    def _started(self, arguments, profile, variables):
        """The process, and a function that gives its output so far or fails if it has ended."""
        path = self.home / "tmp" / f"{arguments[0]}-{time.time_ns()}.log"
        options = {"env": self.environment(**variables), "cwd": self.home, "stdin": subprocess.DEVNULL}
        with path.open("wb") as output:
            process = subprocess.Popen(self._command(arguments, profile), stdout=output, stderr=output, **options)

        def log():
            text = path.read_text(encoding="utf-8", errors="replace")
            assert process.poll() is None, f"Hermes has stopped:\n{text}"
            return text

        try:
            yield process, log
        finally:
            _stop(process)


def _stop(process):
    children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    for each in [process, *children]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def _run(command, check=True, **options):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=900, **options
    )
    assert not (check and done.returncode), f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done


def _merged(base, changes):
    both = {key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return {**base, **changes} | {key: _merged(base[key], changes[key]) for key in both}
