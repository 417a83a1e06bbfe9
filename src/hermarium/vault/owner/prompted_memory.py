"""Takes forgotten lines of memory out of the system prompts that repeat them, stored or captured."""

from collections.abc import Collection

from sqlalchemy import delete, select, update

from hermarium.vault import Transaction, View
from hermarium.vault.schema import parts, prompts, sessions
from hermarium.vault.sql import in_groups
from hermarium.vault.storage.texts import Packer, in_blocks, store_texts
from hermarium.vault.writing.home import line_id

_IN_PROMPTS = ("MEMORY.md", "USER.md", "SOUL.md")


def blank_lines(text: str, forgotten: Collection[str]) -> str:
    """A line becomes as many spaces, because only a length in its heading says where a prompt's memory ends."""
    if not forgotten:
        return text
    return "\n".join(
        " " * len(line) if any(line_id(file, line) in forgotten for file in _IN_PROMPTS) else line
        for line in text.split("\n")
    )


def erase_from_prompts(view: View, transaction: Transaction, bot_id: int, forgotten: Collection[str]) -> None:
    for table in (prompts, parts):
        own = table.c.bot_id == bot_id
        for group in in_groups(view.values(select(table.c.text).where(own).distinct()), 200):
            texts, packer = view.unpacker(group), Packer()
            blanked = {
                packed: packer.pack(changed)
                for packed in group
                if (changed := blank_lines(text := texts.text(packed), forgotten)) != text
            }
            if not blanked:
                continue
            store_texts(transaction, in_blocks(packer.long_texts))
            # Two versions of a prompt may become the same, which an update would refuse.
            taken = transaction.execute(delete(table).where(own, table.c.text.in_(blanked)).returning(table))
            rows = [row._asdict() | {"text": blanked[row.text]} for row in taken]
            transaction.insert(table, list(rows[0]), [list(row.values()) for row in rows])
            for ids in in_groups({row["session_id"] for row in rows}):
                transaction.execute(update(sessions).where(sessions.c.id.in_(ids)).values(seq=transaction.seq))
