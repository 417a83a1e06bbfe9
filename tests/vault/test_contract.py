"""What the vault promises, on SQLite and on PostgreSQL."""

import psycopg
import pytest
from msgspec.structs import replace
from sqlalchemy import func, select, update

from hermarium.errors import BadRequest, Forbidden
from hermarium.model import Batch, Bot, Call, Chat, File, Message, Part, Prompt, Row, Session, ToolCall, Usage
from hermarium.vault import OWNER, Scope, schema
from hermarium.vault.queries import kept, records
from hermarium.vault.queries.bots import last_change
from hermarium.vault.queries.sessions import find_session
from hermarium.vault.writing.registry import enrol
from hermarium.vault.writing.writer import write_batch
from tests.support import JUNE_22, servers

AWKWARD = "NUL \0, a lone \ud83d, 桂林 and 🙂"


def everything(text):
    usage = Usage(model="m", provider="p", calls=1, input=2**40, cost=0.5)
    calls = [ToolCall("c", "terminal", text, text, True), ToolCall("d", "waiting", "{}")]
    return Batch(
        sessions=[
            Session(id="s", channel="cli", started_at=JUNE_22, chat=Chat("1", "Ana"), usage=[usage], fields=text)
        ],
        prompts=[Prompt("s", "system", text)],
        rows=[
            Row(
                session="s",
                key="1",
                at=JUNE_22,
                role="user",
                content=text,
                digest=2**63 - 1,
            )
        ],
        messages=[
            Message(
                id="m",
                session="s",
                role="bot",
                text=text,
                at=JUNE_22,
                position=2**52,
                sender=text,
                reasoning=text,
                usage=usage,
                tool_calls=calls,
            )
        ],
        files=[
            File(id="f", name="a.pdf", direction="inbound", at=JUNE_22, session="s", message="m", missing="expired")
        ],
        parts=[Part("s", "p", None, text)],
        calls=[Call(id="c", session="s", at=JUNE_22, usage=usage, details=text, response=text)],
    )


def write(vault, batch, profile="one"):
    with vault.write() as transaction:
        bot_id = enrol(transaction, vault.settings, Bot(key=profile, machine="elsewhere", profile=profile))
        write_batch(transaction, bot_id, batch)
    return bot_id


def read(vault):
    with vault.read(OWNER) as view:
        session = find_session(view, "s").row_id, "s"
        return Batch(
            sessions=records.sessions_where(view),
            prompts=records.prompts_of(view, *session),
            rows=kept.rows_of(view, dict([session]))["s"],
            messages=records.messages_with_ids(view, records.message_ids(view)),
            files=records.files_where(view),
            parts=records.parts_of(view, *session),
            calls=records.calls_of(view, *session),
        )


@pytest.mark.parametrize("repeats", [1, 60_000])
def test_every_record_comes_back_as_it_was_written_however_often(each_engine, vault, hermarium, repeats):
    batch = everything(AWKWARD * repeats)
    for _ in range(2):
        write(vault, batch)
        assert read(vault) == batch
    assert hermarium.json("check")["faults"] == []
    with vault.read(OWNER) as view:
        assert view.value(select(func.count()).select_from(schema.texts)) <= 2


def test_a_record_written_again_replaces_the_old_one_in_search_too(each_engine, vault, hermarium):
    write(vault, everything("before"))
    write(vault, replace(everything("after"), prompts=[]))
    assert [len(hermarium.json("search", word)) for word in ("before", "after")] == [0, 2]


def test_a_batch_is_written_whole_or_not_at_all(each_engine, vault):
    write(vault, everything("first"))
    with vault.read(OWNER) as view:
        change = last_change(view)
    batch = everything("second")
    batch.calls[0].session = "unknown"
    with pytest.raises(BadRequest):
        write(vault, batch)
    assert read(vault) == everything("first")
    with vault.read(OWNER) as view:
        assert last_change(view) == change


def test_a_view_holds_only_its_scopes_bots_and_one_state_of_them(each_engine, vault):
    mine, _ = write(vault, everything("mine")), write(vault, everything("theirs"), "two")
    with vault.read(Scope(frozenset([mine]))) as view:
        for name, table in schema.metadata.tables.items():
            if "bot_id" in table.c and name in vars(view):
                assert set(view.values(select(getattr(view, name).c.bot_id))) <= {mine}
        write(vault, everything("later"))
        assert [message.text for message in records.messages_with_ids(view, records.message_ids(view))] == ["mine"]
    with pytest.raises(Forbidden), vault.read(Scope(frozenset(), pusher="laptop")):
        pass


def test_a_newer_vault_is_refused(each_engine, vault, hermarium):
    with vault.write() as transaction:
        transaction.execute(update(schema.version).values(version_num="9999"))
    assert "Upgrade Hermarium" in hermarium.run("bots", status=1).stderr


def test_postgres_tables_are_in_a_schema_that_other_roles_cannot_use(postgres, hermarium):
    url = servers.new_database(postgres)
    hermarium.configure(vault={"url": url})
    hermarium.run("check")
    with psycopg.connect(url) as connection:
        own = "SELECT DISTINCT schemaname FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
        assert connection.execute(own).fetchall() == [("hermarium",)]
        assert connection.execute("SELECT has_schema_privilege('public', 'hermarium', 'usage')").fetchone() == (False,)


def test_a_database_that_is_down_is_named_without_its_password(hermarium):
    hermarium.configure(vault={"url": f"postgresql://me:dummy-password@127.0.0.1:{servers.free_port()}/db"})
    complaint = hermarium.run("bots", status=1).stderr
    assert "The vault failed" in complaint
    assert "dummy-password" not in complaint
