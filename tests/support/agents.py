"""Writes made-up stores of the coding agents, in their own formats and behind one interface.

`start` opens a session and gives its id. `turn` adds a prompt and a reply, with a tool call between if there is an
`output`. Every request uses 1,000 input tokens, 400 of them cached, and 50 of output.
"""

import itertools
import json
from contextlib import closing
from datetime import UTC, datetime

import apsw

from tests.support import JUNE_22

CWD = "/code/café shop"
MODEL = "mock-1"


def iso(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(each, ensure_ascii=False, separators=(",", ":")) + "\n" for each in records)


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding="utf-8")


def text(words, kind="text"):
    return {"type": kind, "text": words}


class Agent:
    key = ""

    def __init__(self, home, now=JUNE_22, cwd=CWD):
        self.home, self.now, self.cwd, self.paths, self._numbers = home, now, cwd, {}, itertools.count(1)

    @property
    def settings(self):
        return {self.key: {"enabled": True}}

    def tick(self):
        self.now += 2
        return self.now

    def new(self, prefix):
        return f"{prefix}{next(self._numbers):06}"

    def delete(self, session):
        self.paths[session].unlink()


class ClaudeCode(Agent):
    key = "claude_code"

    def start(self, parent=None, name=None):
        session, project = name or self.new("agent-" if parent else "session-"), self.home / ".claude/projects/-shop"
        self.paths[session] = project / (f"{parent}/subagents" if parent else "") / f"{session}.jsonl"
        return session

    def record(self, session, kind, content, message=(), **fields):
        folder = self.paths[session].parent
        sidechain = folder.name == "subagents"
        return {
            **{"type": kind, "uuid": self.new("u"), "timestamp": iso(self.tick()), "cwd": self.cwd},
            **{"sessionId": folder.parent.name if sidechain else session, "isSidechain": sidechain},
            **{"message": {"role": kind, "content": content, **dict(message)}, **fields},
        }

    def user(self, session, content, **fields):
        append(self.paths[session], self.record(session, "user", content, **fields))

    def reply(self, session, *blocks, **fields):
        """A line for each block, with the whole output count on the last."""
        message = {"id": self.new("msg_"), "model": MODEL}
        for block in blocks:
            output = 50 if block is blocks[-1] else 1
            usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": output}
            append(
                self.paths[session], self.record(session, "assistant", [block], message | {"usage": usage}, **fields)
            )

    def turn(self, session, prompt, answer, output=None):
        self.user(session, prompt)
        if output:
            call = self.new("call")
            self.reply(session, {"type": "tool_use", "id": call, "name": "shell", "input": {"command": "ls"}})
            result = {"type": "tool_result", "tool_use_id": call, "content": output}
            self.user(session, [result], toolUseResult={"stdout": output})
        self.reply(session, {"type": "thinking", "thinking": "Let me see."}, text(answer))

    def compact(self, session, summary):
        self.user(session, summary, isCompactSummary=True)

    def fork(self, session):
        fork = self.start()
        append(self.paths[fork], *(record | {"sessionId": fork} for record in read(self.paths[session])))
        return fork


class Codex(Agent):
    """Version 0.130, which has only a running total of tokens and copies a thread to fork it."""

    key, model, sent = "codex", MODEL, 1000

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.requests = {}

    def log(self, session, kind, **payload):
        append(self.paths[session], {"timestamp": iso(self.tick()), "type": kind, "payload": payload})

    def start(self, parent=None, **meta):
        session = self.new("thread-")
        self.paths[session] = self.home / f".codex/sessions/2026/06/22/rollout-{session}.jsonl"
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        self.log(session, "session_meta", id=session, timestamp=iso(self.now), cwd=self.cwd, source=source, **meta)
        self.message(session, "user", f"<environment_context><cwd>{self.cwd}</cwd></environment_context>")
        return session

    def message(self, session, role, words):
        self.log(session, "response_item", type="message", role=role, content=[text(words, "input_text")])

    def count(self, session, more=1):
        def tokens(requests):
            return {
                "input_tokens": self.sent * requests,
                "cached_input_tokens": 400 * requests,
                "output_tokens": 50 * requests,
            }

        requests = self.requests[session] = self.requests.get(session, 0) + more
        info = {"total_token_usage": tokens(requests), "last_token_usage": tokens(1)} if requests else None
        self.log(session, "event_msg", type="token_count", info=info)

    def turn(self, session, prompt, answer, output=None):
        self.log(session, "turn_context", turn_id=self.new("turn"), model=self.model)
        self.message(session, "user", prompt)
        self.log(session, "event_msg", type="user_message", message=prompt)
        self.count(session, 0)
        if output:
            call = self.new("call")
            self.log(
                session, "response_item", type="function_call", name="shell", call_id=call, arguments='{"command":"ls"}'
            )
            self.count(session)
            self.log(session, "response_item", type="function_call_output", call_id=call, output=output)
        self.log(session, "event_msg", type="agent_message", message=answer)
        self.message(session, "assistant", answer)
        self.count(session)

    def compact(self, session, summary):
        self.log(session, "compacted", message=summary, replacement_history=[])

    def fork(self, session):
        fork = self.start(forked_from_id=session)
        append(self.paths[fork], *(record | {"timestamp": iso(self.now)} for record in read(self.paths[session])))
        self.requests[fork] = self.requests[session]
        return fork


class Tabled(Agent):
    file = schema = ""

    def sql(self, statement, *values):
        path = self.home / ".local/share" / self.file
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(apsw.Connection(str(path))) as database:
            database.execute(f"PRAGMA synchronous = OFF; {self.schema.replace('TABLE', 'TABLE IF NOT EXISTS')}")
            values = [json.dumps(each) if isinstance(each, dict | list) else each for each in values]
            return database.execute(statement, values).fetchall()

    def insert(self, table, **row):
        self.sql(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", *row.values())


class OpenCode(Tabled):
    key, file, sessions = "opencode", "opencode/opencode.db", "session"
    schema = """
        CREATE TABLE session (id, parent_id, directory, title, version, time_created, time_updated);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);
        CREATE TABLE credential (value);
    """

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.written = {}

    def start(self, parent=None, title="Shop"):
        session = self.new("ses_")
        self.written[session] = []
        self.store_session(session, parent, title, int(self.tick() * 1000))
        return session

    def store_session(self, session, parent, title, at):
        self.insert(self.sessions, id=session, parent_id=parent, directory=self.cwd, title=title, time_created=at)

    def store_message(self, session, message, at, data, parts):
        self.insert("message", id=message, session_id=session, time_created=at, data=data)
        for part in parts:
            self.insert("part", id=self.new("prt_"), message_id=message, session_id=session, time_created=at, data=part)

    def message(self, session, role, *parts, **data):
        if role == "assistant":
            tokens = {"total": 1050, "input": 600, "output": 40, "reasoning": 10, "cache": {"read": 400}}
            data |= {"modelID": MODEL, "tokens": tokens}
        self.written[session].append(message := (int(self.tick() * 1000), {"role": role, **data}, parts))
        self.store_message(session, self.new("msg_"), *message)

    def turn(self, session, prompt, answer, output=None):
        self.message(session, "user", text(prompt), text("Called the Read tool") | {"synthetic": True})
        if output:
            state = {"status": "completed", "input": {"command": "ls"}, "output": output}
            self.message(
                session, "assistant", {"type": "tool", "tool": "shell", "callID": self.new("c"), "state": state}
            )
        self.message(session, "assistant", {"type": "step-start"}, text(answer))

    def compact(self, session, summary):
        self.message(session, "user", {"type": "compaction"})
        self.message(session, "assistant", text(summary), summary=True, tokens={})

    def fork(self, session):
        fork = self.start(title="Shop (fork #1)")
        self.written[fork] = list(self.written[session])
        for message in self.written[session]:
            self.store_message(fork, self.new("msg_"), *message)
        return fork

    def delete(self, session):
        self.sql(f"DELETE FROM {self.sessions} WHERE id = ?", session)


class OpenCode2(OpenCode):
    sessions = "session_v2"
    schema = """
        CREATE TABLE session_v2 (id, parent_id, fork_session_id, directory, title, time_created, time_updated);
        CREATE TABLE session_message (id, session_id, type, seq INTEGER PRIMARY KEY, time_created, time_updated, data);
        CREATE TABLE session_part (message_id, session_id, ordinal, time_created, time_updated, data);
    """

    def store_message(self, session, message, at, data, parts):
        data = dict(data)
        kind, words = data.pop("role"), next((part["text"] for part in parts if "text" in part), None)
        if data.get("summary"):
            kind, data["summary"] = "compaction", words
        else:
            data |= {"text": words} if kind == "user" else {"content": parts}
        self.insert("session_message", id=message, session_id=session, type=kind, time_created=at, data=data)


class OpenCodeFiles(OpenCode):
    def save(self, kind, folder, name, record):
        save(path := self.home / f".local/share/opencode/storage/{kind}/{folder}/{name}.json", {"id": name, **record})
        return path

    def store_session(self, session, parent, title, at):
        record = {"parentID": parent, "directory": self.cwd, "title": title, "time": {"created": at}}
        self.paths[session] = self.save("session", "project", session, record)

    def store_message(self, session, message, at, data, parts):
        self.save("message", session, message, data | {"time": {"created": at}})
        for part in parts:
            self.save("part", message, self.new("prt_"), part)

    delete = Agent.delete


class Goose(Tabled):
    key, file = "goose", "goose/sessions/sessions.db"
    schema = """
        CREATE TABLE sessions (id, name, session_type, working_dir, created_at, parent_session_id, model_config_json,
            extension_data, accumulated_input_tokens DEFAULT 0, accumulated_output_tokens DEFAULT 0,
            accumulated_cache_read_tokens DEFAULT 0);
        CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id, role, content_json,
            created_timestamp, metadata_json);
    """
    _COPIED = "message_id, role, content_json, created_timestamp, metadata_json"

    def start(self, parent=None, name=None):
        session, kind = name or self.new("20260622_"), "sub_agent" if parent else "user"
        described = {
            "working_dir": self.cwd,
            "created_at": iso(self.tick()),
            "model_config_json": {"model_name": MODEL},
        }
        self.insert("sessions", id=session, session_type=kind, parent_session_id=parent, **described)
        return session

    def message(self, session, role, block, **metadata):
        row = {"message_id": self.new("m"), "session_id": session, "role": role, "content_json": [block]}
        self.insert("messages", **row, created_timestamp=int(self.tick()), metadata_json=metadata)
        if role == "assistant" and not metadata:
            amounts = {"input": 1000, "output": 50, "cache_read": 400}
            added = ", ".join(f"accumulated_{k}_tokens = accumulated_{k}_tokens + {n}" for k, n in amounts.items())
            self.sql(f"UPDATE sessions SET {added} WHERE id = ?", session)

    def turn(self, session, prompt, answer, output=None):
        self.message(session, "user", text(prompt))
        self.message(session, "user", text("<turn-context/>"), userVisible=False, turnContext=True)
        if output:
            call, request = self.new("call"), {"value": {"name": "shell", "arguments": {"command": "ls"}}}
            self.message(session, "assistant", {"type": "toolRequest", "id": call, "toolCall": request})
            result = {"value": {"content": [text(output)]}}
            self.message(session, "user", {"type": "toolResponse", "id": call, "toolResult": result})
        self.message(session, "assistant", text(answer))

    def copy(self, session, to):
        self.sql(f"INSERT INTO messages (session_id, {self._COPIED}) SELECT ?, {self._COPIED} FROM messages WHERE session_id = ?", to, session)  # fmt: skip # noqa: E501

    def compact(self, session, summary):
        [(last,)] = self.sql("SELECT max(id) FROM messages")
        self.sql("UPDATE messages SET metadata_json = json_set(metadata_json, '$.agentVisible', json('false'))")
        self.copy(session, session)
        self.sql("DELETE FROM messages WHERE session_id = ? AND id <= ?", session, last)
        self.message(session, "user", text(summary), userVisible=False)
        self.message(session, "assistant", text("Your context was compacted."), userVisible=False)

    def fork(self, session):
        self.copy(session, fork := self.start())
        return fork

    def delete(self, session):
        self.sql("DELETE FROM sessions WHERE id = ?; DELETE FROM messages WHERE session_id = ?", session, session)


class GooseFiles(Goose):
    def start(self):
        session = self.new("20250601_")
        self.paths[session] = self.home / f".local/share/goose/sessions/{session}.jsonl"
        append(self.paths[session], {"working_dir": self.cwd, "description": "Shop"})
        return session

    def message(self, session, role, block, **metadata):
        if not metadata:
            append(self.paths[session], {"role": role, "created": int(self.tick()), "content": [block]})

    delete = Agent.delete


class Aider(Agent):
    @property
    def settings(self):
        projects = [self.home / f"projé {n}" for n in range(3)]
        for project in projects:
            project.mkdir(parents=True, exist_ok=True)
        return {"aider": {"enabled": True, "project_dirs": projects}}

    def write(self, session, markdown):
        self.paths[session].parent.mkdir(exist_ok=True, parents=True)
        with self.paths[session].open("a", encoding="utf-8", newline="") as file:
            file.write(markdown)

    def start(self, project=None, launch="aider"):
        session = iso(self.tick())[:19].replace("T", " ")
        self.paths[session] = (
            self.home / f"projé {len(self.paths) if project is None else project}/.aider.chat.history.md"
        )
        notices = f"> {launch}  \n> Aider v0.86.2  \n> Model: {MODEL} with diff edit format  \n"
        self.write(session, f"\n# aider chat started at {session}\n\n{notices}")
        return session

    def turn(self, session, prompt, answer, output=None):
        typed = "".join(f"#### {line}  \n" for line in prompt.split("\n"))
        tokens = "> Tokens: 1.0k sent, 400 cache hit, 50 received. Cost: $0.01 message, $0.02 session.  \n"
        self.write(session, f"\n{typed}\n{answer}\n\n{tokens}")


class Generic(Agent):
    @property
    def settings(self):
        return {"generic": [{"name": "scribe", "path": self.home / "scribé logs"}]}

    def start(self):
        session = self.new("chat-")
        self.paths[session] = self.home / f"scribé logs/{session}.jsonl"
        append(self.paths[session], {"id": session, "cwd": self.cwd, "created_at": iso(self.tick())})
        return session

    def turn(self, session, prompt, answer, output=None):
        said = (("user", prompt), ("assistant", answer))
        append(self.paths[session], *({"role": role, "content": words, "ts": self.tick()} for role, words in said))
