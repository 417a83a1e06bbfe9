"""The records that flow from harnesses into the vault, and from one vault to another.

Times are UTC epoch seconds. Records name each other by public ids, never by a vault's own row numbers.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

# The limits are checked where records come from outside.
Id = Annotated[str, Meta(max_length=500, pattern="^[^\\x00\\ud800-\\udfff]*$")]
Time = Annotated[float, Meta(ge=0, le=4.2e9)]
Whole = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0, le=10**15)]
Sha256 = Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)]

Relation = Literal["continuation", "reset", "branch", "subagent"]
INHERITING = ("continuation", "branch")  # Such a session begins with a copy of its parent's context.
Lane = Literal["chat", "cron", "subagent"]  # A session that is no chat ran in the background.
Role = Literal["human", "bot", "notice"]
State = Literal["kept", "undone"]
Direction = Literal["inbound", "outbound"]
RowStatus = Literal["live", "compacted", "undone"]  # live: in the model's context. compacted: summarised away.
# call: a bot message with tool calls and no text. result: the row answers that message's tool call.
# aside: said inside a tool result, or in a later row of the same message.
LinkKind = Literal["human", "bot", "call", "notice", "summary", "result", "aside"]

COMPACTION = "compaction"  # The `Message.kind` of a summary that replaced earlier turns.
CONTEXT = "context"  # And of what a harness tells the model at the start of every session. It is not searched.


class Bot(Struct, kw_only=True):
    """A Hermes profile, or another harness as a whole, on one machine."""

    machine: Id
    profile: Id
    key: Id = ""  # Never changes. A gateway that leaves it out gets one made from the rest.
    machine_name: Id = ""
    harness: Id = "gateway"
    home: str = ""
    model: str | None = None
    provider: str | None = None
    # As its own machine shows it. Settings on this one come first.
    name: str | None = None
    avatar: Annotated[str, Meta(max_length=12, pattern=r"^[^./\\~]*$")] | None = None  # Never a path.
    options: str | None = None  # The settings that its rows are parsed with, as JSON.


class Chat(Struct, frozen=True):
    id: Id
    name: str | None = None
    kind: str | None = None
    thread: str | None = None


class Usage(Struct, kw_only=True, omit_defaults=True):
    """Tokens and cost on one model. `input` excludes cached tokens, and `output` includes reasoning."""

    model: str = ""
    provider: str = ""
    calls: Count = 0
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    reasoning: Count = 0
    cost: Annotated[float, Meta(ge=0, le=1e15)] | None = None  # US dollars. None is unknown, which is not zero.
    cost_estimated: bool = True
    first_at: Time | None = None  # When the model was first and last used, where the harness says.
    last_at: Time | None = None
    task: str | None = None  # The side job that it went on, such as compression. None is the conversation itself.
    cache_write_1h: Count | None = None  # The part of `cache_write` that is kept for an hour, at a higher price.
    speed: str | None = None  # A mode with prices of its own, such as "fast".


class Session(Struct, kw_only=True, omit_defaults=True):
    """A session as its reader found it."""

    id: Id
    channel: Id
    started_at: Time
    ended_at: Time | None = None
    end_reason: str | None = None
    title: str | None = None
    parent: Id | None = None
    relation: Relation | None = None
    copies_from: Id | None = None  # The session that it begins with a copy of, where `relation` doesn't say.
    chat: Chat | None = None
    cwd: str | None = None
    model: str | None = None
    archived: bool = False  # Hidden by its harness.
    merged: bool = False  # Written by tidy.
    repeats: bool = False  # The vault has the originals of what tidy wrote here. Once true, it stays so.
    gone: bool = False
    usage: list[Usage] = []
    fields: str = "{}"  # The harness's own record, as JSON.
    hints: str = "{}"  # What else the reader saw that parsing needs, as JSON.
    read_at: Time | None = None  # When its reader found it so.

    @property
    def original(self) -> str | None:
        """The session that it begins with a copy of."""
        return self.copies_from or (self.parent if self.relation in INHERITING else None)


class Prompt(Struct):
    """One version of a session's system prompt or tool schemas, and the first row that we saw with it."""

    session: Id
    kind: Literal["system", "tools"]
    text: str
    first_row: Whole = 0


class ToolCall(Struct, omit_defaults=True):
    id: str  # LiteLLM puts Gemini's long signatures here.
    name: str
    arguments: str
    result: str | None = None
    failed: bool = False


class Message(Struct, kw_only=True, omit_defaults=True):
    """What was said. Parsers leave `id`, `session` and `position` to the derivation."""

    role: Role
    text: str
    at: Time
    id: Id = ""
    session: Id = ""
    position: Whole = 0  # Orders a session: `at` in microseconds, raised where the clock went back.
    kind: str | None = None  # What sort of notice (compaction, cron, brief…) or of wordless item (sticker…).
    state: State = "kept"
    gone: bool = False
    compacted: bool = False
    repeated: bool = False  # Tidy copied it from other sessions, so it is neither counted nor searched.
    captured: bool = False  # Seen as it happened; no row stands behind it.
    sender: str | None = None
    reply_to: str | None = None
    recall: str | None = None
    context: str | None = None  # What the harness added to a person's words, such as a channel's last messages.
    reasoning: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None  # Where the harness stores it for each reply.
    tool_calls: list[ToolCall] = []


class Link(Struct, array_like=True, frozen=True, gc=False, omit_defaults=True):
    """Ties a row to a message, with enough to recognise a later copy of it."""

    message: Id
    kind: LinkKind
    signature: Whole = 0
    copy: bool = False
    held_at: Time | None = None  # The time of a message that stayed in the context after this row, with no row.


class RowLinks(Struct, gc=False):
    """What one row was found to hold."""

    session: str
    number: int
    at: float
    links: list[Link]
    opens: bool = False  # The model's context starts afresh at this row.
    undone: bool = False

    @property
    def said(self) -> list[Link]:
        """The messages that the row adds to the model's context."""
        return [link for link in self.links if link.kind != "result" and link.kind != "aside"]

    @property
    def own(self) -> list[Link]:
        """The links whose words are in the row itself."""
        return [link for link in self.links if link.held_at is None]


class Row(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What the harness stored, as a sync first saw it. Its key and time identify it in its session."""

    key: Id
    at: Time
    role: str  # user, assistant, tool, or whatever else the harness calls it.
    content: str | None = None  # The main text, kept apart so that it is stored once with its message.
    fields: str = "{}"  # The rest of the record, as JSON.
    status: RowStatus = "live"
    identity: Id | None = None  # The harness's own hash of the row, which its copies share.
    inherited: bool = False  # The reader found the same record in the session that this one was copied from.
    forgotten: bool = False  # Only the row's links are left, in `fields`, so that copies of it are still known.
    session: Id = ""
    number: Whole = 0  # Rows are numbered as they appear. Versions of an edited row share a number.
    digest: Whole = 0  # Tells the versions apart.


class Observation(Struct, gc=False):
    """A sync saw a kept row change, vanish or come back."""

    session: Id
    key: Id
    at: Time
    digest: Whole  # The version that the source had.
    status: RowStatus
    gone: bool
    next_row: Whole  # The number of the first row that appeared after this was seen.


class File(Struct, kw_only=True, omit_defaults=True):
    """Has `sha256`, or says in `missing` why it has no bytes. A cached file may have no message."""

    id: Id
    name: str
    direction: Direction
    at: Time
    media_type: str = "application/octet-stream"
    path: str = ""  # Where the harness kept it.
    session: Id | None = None
    message: Id | None = None
    size: Count | None = None
    sha256: Sha256 | None = None
    missing: str | None = None
    withheld: bool = False  # Taken against today's rule for files, so only the owner may read it.


class Part(Struct):
    """One link in a chain of request pieces. Requests that share a prefix share its parts."""

    session: Id
    id: Id
    parent: Id | None
    text: str


class Call(Struct, kw_only=True, omit_defaults=True):
    """One captured attempt at a model request. Reconstructed calls are computed from rows, and not stored."""

    id: Id
    session: Id
    at: Time
    ended_at: Time | None = None
    purpose: str = "main"  # Or the side job that asked: review, title, compression…
    usage: Usage | None = None
    failed: bool = False
    details: str = "{}"  # JSON that trace owns: the request's chain tips, the turn, the error.
    response: str | None = None


class Tombstone(Struct, frozen=True):
    """What the owner had forgotten, and must never come back.

    `calls` are those captured in a session. A `retracted` message was captured, and has given way to its stored twin.
    `memory` names a line of a memory file or skill by its hash, `title` a title, and `words` a message's text.
    `output` is what the scheduled run of a session wrote.
    """

    kind: Literal[
        "bot", "session", "message", "file", "calls", "before", "retracted", "memory", "title", "words", "output"
    ]
    target: Id


class MessageMark(Struct, gc=False):
    """What has become of a message."""

    id: Id
    state: State
    gone: bool
    compacted: bool


class Batch(Struct, kw_only=True, omit_defaults=True):
    """One bot's records, written all or not at all. Rows and observations accumulate, and the others are replaced."""

    sessions: list[Session] = []
    prompts: list[Prompt] = []
    rows: list[Row] = []
    observations: list[Observation] = []
    messages: list[Message] = []
    files: list[File] = []
    parts: list[Part] = []
    calls: list[Call] = []
    message_marks: list[MessageMark] = []


class CronJob(Struct, kw_only=True, omit_defaults=True):
    """A scheduled job, as it was last seen."""

    id: Id
    name: Id
    state: Literal["scheduled", "overdue", "paused", "completed", "deleted"]
    schedule: Id = ""
    next_run_at: Time | None = None
    fields: str = "{}"  # The harness's own record, as JSON.


class CronRun(Struct, kw_only=True, omit_defaults=True):
    """One run of a job. It is `unrecorded` if only its session was left when we first looked."""

    job: Id
    id: Id
    at: Time
    status: Literal["running", "completed", "failed", "unrecorded"]
    ended_at: Time | None = None
    session: Id | None = None
    error: str | None = None
    delivery_error: str | None = None  # Empty if a delivery failed and the cause is lost.
    output_file: Id | None = None  # Its name stays when the output is forgotten, so that it isn't read again.
    output: str | None = None


class MemoryVersion(Struct, omit_defaults=True):
    """What a memory file or one of a bot's own skills held from a moment on."""

    file: Id  # MEMORY.md, USER.md, SOUL.md or skills/NAME/PATH.
    at: Time
    text: str | None = None  # None once it was deleted.


class Health(Struct, kw_only=True, omit_defaults=True):
    """What a bot's home says of its gateway, and of the last request that its model refused."""

    up_since: Time | None = None
    down_since: Time | None = None
    refused_at: Time | None = None
    refused_session: Id | None = None
    refusal: Id | None = None
    trouble: Id | None = None  # Why a part of the home can't be read.


class HomeRecords(Struct, kw_only=True, omit_defaults=True):
    """What a bot's home holds besides sessions. Each record replaces the one with its id."""

    jobs: list[CronJob] = []
    runs: list[CronRun] = []
    versions: list[MemoryVersion] = []
    health: Health | None = None


class Charge(Struct, gc=False):
    """What one model call used, where the harness stores each call."""

    session: str
    row: int  # The number of the first row that reports it.
    at: float
    usage: Usage


class DerivedSession(Struct, kw_only=True):
    """The end of one session's derivation."""

    session: Session  # With what its rows say of it, and its inferred parent.
    first_row: int  # Where the derivation began.
    checkpoint: str | None  # Where the next one may begin, if the session only grows.
    charges: list[Charge] = []
    flaws: dict[int, str] = {}  # By row number, why a row could not be understood.


class Derived(Struct, kw_only=True):
    """What a derivation writes besides a batch's messages and files."""

    links: list[RowLinks] = []
    sessions: list[DerivedSession] = []
    old_ids: dict[str, str] = {}  # From an id that was given out to the one that has taken its place.
    removed: list[str] = []  # Messages and files.
    forgotten_rows: list[RowLinks] = []  # They turned out to repeat something that was forgotten.


class Problem(Struct, frozen=True):
    source: str
    message: str


class SyncReport(Struct):
    """What one sync added or changed."""

    sessions: int = 0
    messages: int = 0
    files: int = 0
    errors: list[Problem] = []
