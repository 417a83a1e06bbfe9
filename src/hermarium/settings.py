"""`config.yaml` in the data folder, and the environment variables that override it."""

import os
import re
import uuid
from collections.abc import Callable
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints
from zoneinfo import ZoneInfo

import msgspec
import platformdirs
from msgspec import Meta, Struct, field, inspect

from hermarium import disk
from hermarium.errors import HermariumError

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]
Address = Annotated[
    str, Meta(pattern=r"^https?://[^/\s]+", description="an address that begins with http:// or https://")
]
Glob = Annotated[
    str,
    Meta(
        pattern=r"^(?![/\\~]|\w:|\.?$)(?!.*(?:[^/]\*\*|\*\*[^/]))",
        description="a pattern below `path`, such as **/*.json",
    ),
]
_YAML_DATE = "tag:yaml.org,2002:timestamp"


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

    name: Annotated[str, Meta(pattern=r"^\w[\w -]*$", description="made of letters, digits, spaces and hyphens")]
    path: Path
    enabled: bool = True
    glob: Glob | None = None
    messages_glob: Glob | None = None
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
    blobs: Annotated[str, Meta(pattern=r"^s3://[^/]+", description="an address such as s3://bucket")] | None = None
    s3_endpoint: Address | None = None
    s3_region: str | None = None
    s3_access_key_id: str | None = None
    s3_secret_access_key: str | None = None


class Push(Section):
    url: Address | None = None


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


class Embeddings(Section):
    base_url: Address | None = None
    model: str | None = None
    api_key: str | None = None
    api_key_env: str | None = None
    timeout_seconds: Positive = 60


class Recall(Section):
    own_chats: list[Annotated[str, Meta(pattern=r"^[\w-]+:\S+$")]] = []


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
    push: Push = field(default_factory=Push)
    prices: dict[str, Price] = {}
    budgets: list[Budget] = []
    alerts: Alerts = field(default_factory=Alerts)
    llm: Llm = field(default_factory=Llm)
    embeddings: Embeddings = field(default_factory=Embeddings)
    recall: Recall = field(default_factory=Recall)
    clustering: Clustering = field(default_factory=Clustering)
    archive: Archive = field(default_factory=Archive)
    memory: Memory = field(default_factory=Memory)

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else _system_zone(os.environ.get("TZ"))


def data_folder() -> Path:
    chosen = os.environ.get("HERMARIUM_HOME")
    return Path(Path(chosen).expanduser()).absolute() if chosen else platformdirs.user_data_path("hermarium", False)


def load_settings(folder: Path) -> Settings:
    path = folder / "config.yaml"
    document = read_yaml(path) if path.exists() else {}
    overrides = {key: value for key in ("host", "port") if (value := os.environ.get(key.upper()))}
    try:
        settings = msgspec.convert(
            _filled(document, Settings) | overrides, Settings, strict=False, dec_hook=_paths_in(folder)
        )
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
    parser.constructor.add_constructor(_YAML_DATE, lambda _, node: node.value)  # No setting is a date.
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


def _filled(value: Any, kind: Any = None) -> Any:
    """A key with nothing after it keeps its default, and a section's key may be a path, as in `llm.model: x`."""
    if isinstance(value, list):
        return [_filled(item) for item in value]
    if not isinstance(value, dict):
        return value
    kinds = get_type_hints(kind) if isinstance(kind, type) and issubclass(kind, Section) else {}
    nested: dict[str, Any] = {}
    for key, item in value.items():
        name, _, rest = str(key).partition(".") if kinds else (str(key), "", "")
        _merge(nested, name, {rest: item} if rest else item)
    return {name: _filled(item, kinds.get(name)) for name, item in nested.items() if item is not None}


def _merge(into: dict[str, Any], name: str, item: Any) -> None:
    if isinstance(into.get(name), dict) and isinstance(item, dict):
        for key, each in item.items():
            _merge(into[name], key, each)
    elif item is not None:
        into[name] = item


def _paths_in(folder: Path) -> Callable[[type, Any], Path]:
    def to_path(_kind: type, value: Any) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path")
        try:
            return folder / Path(os.path.expandvars(value)).expanduser()
        except RuntimeError:
            raise ValueError(
                f"{value} names the home of a user who doesn't exist. Did you mean ~/{value[1:]}?"
            ) from None

    return to_path


def _in_plain_words(error: str) -> str:
    cause, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause):
        return f"unknown key `{place}{'.' * bool(place)}{unknown[1]}`"
    if expected := _expected_at(place):
        return f"`{place}` must be {expected}"
    return f"`{place}`: {cause}" if place else cause


def _expected_at(place: str) -> str | None:
    """The choices that a key has, or its form in words."""
    kind: Any = inspect.type_info(Settings)
    for step in re.findall(r"\w+|\[.*?\]", place):
        fields = {each.name: each.type for each in getattr(kind, "fields", ())}
        kind = fields.get(step) or getattr(kind, "item_type", None) or getattr(kind, "value_type", None)
    for each in getattr(kind, "types", [kind]):
        if isinstance(each, inspect.LiteralType):
            return f"one of {', '.join(map(str, each.values))}"
        if isinstance(each, inspect.Metadata) and each.extra_json_schema:
            return str(each.extra_json_schema["description"])
    return None
