"""Builds what tidy works on, and reads Hermes' database back."""

import json
from pathlib import Path

import apsw

from tests.support.agents import ClaudeCode
from tests.support.model_server import Reply

REQUEST = "the warehouse lease ends in May, draft a renewal letter"
DAY = 86_400

# What schemas 26 to 33 add that bears on a writer: prompts by hash, a search index with external content, triggers
# that fill in columns, flags, leases, and a ledger whose sessions may not be deleted.
_NEWER = """
UPDATE schema_version SET version = 33;
CREATE TABLE system_prompts (hash TEXT PRIMARY KEY, prompt TEXT NOT NULL);
CREATE TABLE state_meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE compression_locks (session_id TEXT PRIMARY KEY, expires_at REAL);
CREATE TABLE session_turn_leases (conversation_id TEXT PRIMARY KEY, expires_at REAL);
CREATE TABLE session_admissions (target_session_id TEXT REFERENCES sessions ON DELETE RESTRICT, status TEXT);
CREATE TABLE session_model_usage (
    session_id TEXT REFERENCES sessions ON DELETE CASCADE, model TEXT, input_tokens, PRIMARY KEY (session_id, model)
);
ALTER TABLE sessions ADD system_prompt_hash REFERENCES system_prompts;
ALTER TABLE sessions ADD title_source;
ALTER TABLE sessions ADD pinned NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD hidden NOT NULL DEFAULT 0;
ALTER TABLE messages ADD display_identity BLOB;
ALTER TABLE messages ADD message_uid;
CREATE TRIGGER give_uid AFTER INSERT ON messages WHEN new.message_uid IS NULL
    BEGIN UPDATE messages SET message_uid = hex(randomblob(8)) WHERE id = new.id; END;
CREATE TRIGGER guard_ledger BEFORE DELETE ON sessions
    WHEN old.id IN (SELECT target_session_id FROM session_admissions) BEGIN SELECT RAISE(ABORT, 'ledger'); END;
CREATE VIEW indexed AS SELECT messages.id, content FROM messages JOIN sessions ON sessions.id = session_id;
CREATE VIRTUAL TABLE messages_fts USING fts5(content, content=indexed, content_rowid=id);
CREATE TRIGGER index_row AFTER INSERT ON messages WHEN new.session_id IN (SELECT id FROM sessions)
    BEGIN INSERT INTO messages_fts (rowid, content) VALUES (new.id, new.content); END;
CREATE TRIGGER unindex_row AFTER DELETE ON messages WHEN old.session_id IN (SELECT id FROM sessions)
    BEGIN INSERT INTO messages_fts (messages_fts, rowid, content) VALUES ('delete', old.id, old.content); END;
"""


def upgrade(hermes):
    hermes.database.execute(_NEWER)


def session(hermes, *lines, source="cli", after=300, **fields):
    """Lines alternate between the person and the bot. None is a reply that never came."""
    hermes.now += after
    made = hermes.session(source, **fields)
    for index, text in enumerate(lines):
        if text is not None:
            hermes.row(made, ("user", "assistant")[index % 2], text)
    return made


def resends(hermes, request=REQUEST, **fields):
    return [
        session(hermes, request, "The rent is 4,200 EUR, so I will", **fields),
        session(hermes, request, "It is saved as ~/letters/renewal.odt.", "thanks", "You are welcome.", **fields),
    ]


def claude_code_session(hermarium, at, cwd, reply):
    """Claude Code's session `other`, with the usual request."""
    claude = ClaudeCode(Path.home(), at, cwd)
    claude.turn(claude.start(name="other"), REQUEST, reply)
    config = hermarium.folder / "config.yaml"
    hermarium.configure(**(json.loads(config.read_text()) if config.exists() else {}), sources=claude.settings)


def tables(home):
    """Every row of every table but the internal ones, and what the search index finds. It checks their integrity."""
    database = apsw.Connection(str(home / "state.db"))
    database.set_busy_timeout(10_000)
    names = [name for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    own = [name for name in names if not name.startswith(("sqlite_", "messages_fts"))]
    found = {name: database.execute(f"SELECT rowid, * FROM {name} ORDER BY rowid").fetchall() for name in own}
    if "messages_fts" in names:
        database.execute("INSERT INTO messages_fts (messages_fts, rank) VALUES ('integrity-check', 1)")
        found["search"] = database.execute("SELECT rowid FROM messages_fts('warehouse') ORDER BY 1").fetchall()
    assert database.execute("PRAGMA foreign_key_check").fetchall() == []
    database.close()
    return found


def listed(hermes):
    return [row["id"] for row in hermes.select("sessions", "NOT archived")]


def text_of(hermes, session):
    return "\n".join(row["content"] for row in hermes.context(session))


class Advisor:
    """Stands in for tidy's model. Each kind of question gets a record, a step, or what a function gives."""

    def __init__(self):
        self.groups = [group(1, 2)]
        self.judge = lambda material: {"groups": self.groups}
        self.digest = digest()
        self.title = {"title": "Lease renewal"}
        self.findings = {"findings": []}
        self.probe = {"ok": True}
        self.asked = []

    def __call__(self, request):
        task, material = (message["content"] for message in request.messages)
        marks = {'"groups"': "judge", '"summary"': "digest", '"findings"': "findings", '"title"': "title", "": "probe"}
        kind = next(kind for mark, kind in marks.items() if mark in task)
        self.asked.append((kind, material))
        answer = getattr(self, kind)
        answer = answer(material) if callable(answer) else answer
        return Reply(json.dumps(answer), input=0, cached=0) if isinstance(answer, dict) else answer

    def materials(self, kind):
        return [material for asked, material in self.asked if asked == kind]


def group(*sessions, verdict="duplicate", confidence=0.9):
    return {"sessions": sessions, "reason": "They are about one lease.", "verdict": verdict, "confidence": confidence}


def digest(summary="A renewal letter was drafted.", **fields):
    return {
        "title": "Lease renewal",
        "summary": summary,
        "decisions": [],
        "reversals": [],
        "open_questions": [],
    } | fields
