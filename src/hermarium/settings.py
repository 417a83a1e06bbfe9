"""`config.yaml` in the data folder, and the environment variables that override it."""

import os
import re
import uuid
from collections.abc import Callable
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import msgspec
import platformdirs
from msgspec import Meta, Struct, field

from hermarium import disk
from hermarium.errors import HermariumError

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]
Address = Annotated[str, Meta(pattern=r"^https?://[^/\s]+")]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class BotSettings(Section):
    name: str | None = None
    avatar: str | None = None


class SourceSettings(Section):
    enabled: bool = False
    excerpt_chars_per_session: Positive = 4000


class HermesSource(SourceSettings):
    enabled: bool = True
    home: Path | None = None
    state_db: Path | None = None


class OpenCodeSource(SourceSettings):
    data_dir: Path | None = None


class ClaudeCodeSource(SourceSettings):
    projects_dir: Path | None = None


class CodexSource(SourceSettings):
    home: Path | None = None


class GooseSource(SourceSettings):
    sessions_dir: Path | None = None


class AiderSource(SourceSettings):
    project_dirs: list[Path] = []
    encoding: str = "utf-8-sig"


class GenericSource(SourceSettings, kw_only=True):
    """A harness described by configuration. A `*_key` is a dotted path; left out, the usual names are tried."""

    name: Annotated[str, Meta(pattern=r"^\w[\w -]*$")]
    path: Path
    enabled: bool = True
    glob: str | None = None
    messages_glob: str | None = None
    id_key: str | None = None
    title_key: str | None = None
    cwd_key: str | None = None
    model_key: str | None = None
    started_key: str | None = None
    messages_key: str | None = None
    role_key: str | None = None
    text_key: str | None = None
    time_key: str | None = None
    human_roles: list[str] = field(default_factory=lambda: ["user", "human"])
    bot_roles: list[str] = field(default_factory=lambda: ["assistant", "bot", "ai", "model", "agent"])


class Sources(Section):
    hermes: HermesSource = field(default_factory=HermesSource)
    opencode: OpenCodeSource = field(default_factory=OpenCodeSource)
    claude_code: ClaudeCodeSource = field(default_factory=ClaudeCodeSource)
    codex: CodexSource = field(default_factory=CodexSource)
    goose: GooseSource = field(default_factory=GooseSource)
    aider: AiderSource = field(default_factory=AiderSource)
    generic: list[GenericSource] = []


class Files(Section):
    allow_dirs: list[Path] = []


class VaultSettings(Section):
    url: str | None = None
    blobs: Annotated[str, Meta(pattern=r"^s3://[^/]+")] | None = None
    s3_endpoint: Address | None = None
    s3_region: str | None = None
    s3_access_key_id: str | None = None
    s3_secret_access_key: str | None = None


class Price(Section):
    """US dollars for a million tokens. Cached tokens cost as input unless they have a price."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h: Amount | None = None


class Budget(Section):
    """US dollars, for one bot or for all together."""

    bot: str | None = None
    day: Amount | None = None
    month: Amount | None = None


class Alerts(Section):
    notify: list[str] = []  # Apprise addresses.
    trusted_senders: list[str] = []


class Llm(Section):
    backend: Literal["none", "openai_compatible"] = "none"
    base_url: Address | None = None
    model: str | None = None
    api_key: str | None = None
    api_key_env: str | None = None
    min_confidence: Share = 0.7
    context_chars: Positive = 12_000
    max_tokens: Positive = 2048
    timeout_seconds: Positive = 300
    extra_body: dict[str, Any] = {}


class Clustering(Section):
    match_threshold: Share | None = None
    max_cluster_size: Annotated[int, Meta(ge=2)] = 8
    protected_path_globs: list[str] = []
    target_profile: str = "default"


class Archive(Section):
    dir: Path | None = None
    failures_path: Path | None = None
    min_idle_seconds: Amount = 7200


class Memory(Section):
    dir: Path | None = None
    max_entries: Positive = 200
    max_index_bytes: Positive = 25_000


class Settings(Section):
    timezone: str | None = None
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 32850
    public_url: Address | None = None
    bots: dict[str, BotSettings] = {}
    sources: Sources = field(default_factory=Sources)
    files: Files = field(default_factory=Files)
    vault: VaultSettings = field(default_factory=VaultSettings)
    prices: dict[str, Price] = {}
    budgets: list[Budget] = []
    alerts: Alerts = field(default_factory=Alerts)
    llm: Llm = field(default_factory=Llm)
    clustering: Clustering = field(default_factory=Clustering)
    archive: Archive = field(default_factory=Archive)
    memory: Memory = field(default_factory=Memory)

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else _system_zone(os.environ.get("TZ"))


def data_folder() -> Path:
    chosen = os.environ.get("HERMARIUM_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("hermarium", False)


def load_settings(folder: Path) -> Settings:
    path = folder / "config.yaml"
    document = read_yaml(path) if path.exists() else {}
    overrides = {key: value for key in ("host", "port") if (value := os.environ.get(key.upper()))}
    try:
        settings = msgspec.convert(_filled(document) | overrides, Settings, strict=False, dec_hook=_paths_in(folder))
    except msgspec.ValidationError as error:
        raise HermariumError(f"{path}: {_in_plain_words(str(error))}") from None
    try:
        settings.zone  # noqa: B018
    except (KeyError, ValueError, OSError):
        raise HermariumError(f"{path}: `timezone` must be a name such as Europe/Lisbon") from None
    return settings


def read_yaml(path: Path, *, repeated_keys: bool = False) -> dict[str, Any]:
    from ruamel.yaml import YAML  # Slow to import, and most runs read no YAML.
    from ruamel.yaml.error import YAMLError

    parser = YAML(typ="safe")
    parser.version, parser.allow_duplicate_keys = (1, 1), repeated_keys  # In YAML 1.1, yes and no are booleans.
    try:
        document = parser.load(path.read_bytes())
    except YAMLError as error:
        # The parser's own text quotes the line, which may hold a key.
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "not UTF-8 text"
        cause = cause.partition(" with value")[0]
        raise HermariumError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
    if not isinstance(document, dict | None):
        raise HermariumError(f"{path}: expected `key: value` lines")
    return document or {}


def machine_id(folder: Path) -> str:
    return stored_once(folder / "machine-id", lambda: uuid.uuid4().hex)


def stored_once(path: Path, make: Callable[[], str]) -> str:
    """A value made on first use. Of two processes that race, both get the same one."""
    if not path.exists():
        from filelock import FileLock

        with FileLock(disk.private_folder(path.parent) / "setup.lock"):
            if not path.exists():
                disk.write_durably(path, make().encode())
    return path.read_text(encoding="utf-8-sig").strip()


@cache
def _system_zone(_variable: str | None) -> tzinfo:
    import tzlocal

    return tzlocal.reload_localzone()


def _filled(value: Any) -> Any:
    """A key with nothing after it keeps its default."""
    if isinstance(value, dict):
        return {str(key): _filled(item) for key, item in value.items() if item is not None}
    return [_filled(item) for item in value] if isinstance(value, list) else value


def _paths_in(folder: Path) -> Callable[[type, Any], Path]:
    def to_path(_kind: type, value: Any) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path")
        return folder / Path(os.path.expandvars(value)).expanduser()

    return to_path


def _in_plain_words(error: str) -> str:
    cause, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause):
        return f"unknown key `{place}{'.' * bool(place)}{unknown[1]}`"
    return f"`{place}`: {cause}" if place else cause
