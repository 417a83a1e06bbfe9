"""Keeps out what a source adds later to something that was forgotten: a quote of a message, a session's file."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import PurePath

from hermarium.days import DAY
from hermarium.errors import SourceError
from hermarium.harnesses.parsing import Parser
from hermarium.harnesses.source import Listing, Source, source_errors
from hermarium.model import File, Row, Tombstone
from hermarium.vault.owner.forgetting import erase
from hermarium.vault.owner.forgotten_words import ForgottenWords, without_quote
from hermarium.vault.writing.sync_state import SyncState


def quote_remover(state: SyncState, parser: type[Parser] | None) -> Callable[[Row], None]:
    """It is for rows that have their digest, so that the source's version is not taken for an edit."""
    marks = state.forgotten("words")

    def remove(row: Row) -> None:
        if marks and parser and (quote := parser.quote_in(row)) and ForgottenWords(marks, row.session).begin(quote):
            row.content, row.fields = without_quote(row.content or "", quote), without_quote(row.fields, quote)

    return remove


def erase_files_sent_to(state: SyncState, source: Source, forgotten: Iterable[Listing], loose: list[File]) -> None:
    """A cached file is taken before any row names it, so it may turn out to be a forgotten session's."""
    named = set()
    since = min((file.at for file in loose), default=time.time()) - DAY
    for listing in (each for each in forgotten if loose and each.active_at >= since):
        with suppress(SourceError), source_errors():
            for row in source.read(listing, None).rows:
                named |= {file.id for file in loose if PurePath(file.path).name in f"{row.content}{row.fields}"}
    if named:
        with state.vault.write() as transaction:
            erase(state.vault, transaction, state.bot_id, [Tombstone("file", each) for each in named])
