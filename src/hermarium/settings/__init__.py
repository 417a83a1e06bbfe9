"""What can be set in `config.yaml`, and where the data folder is."""

import os
import uuid
from collections.abc import Callable
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import platformdirs
from msgspec import Meta, Struct, field
lazy import tzlocal
lazy from filelock import FileLock

from hermarium import disk
from hermarium.errors import HermariumError as HermariumError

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


def machine_id(folder: Path) -> str:
    return stored_once(folder / "machine-id", lambda: uuid.uuid4().hex)


def stored_once(path: Path, make: Callable[[], str]) -> str:
    """A value made on first use. Of two processes that race, both get the same one."""
    if not path.exists():
        with FileLock(disk.private_folder(path.parent) / "setup.lock"):
            if not path.exists():
                disk.write_durably(path, make().encode())
    return path.read_text(encoding="utf-8-sig").strip()


@cache
def _system_zone(_variable: str | None) -> tzinfo:
    return tzlocal.reload_localzone()
