"""Runs the derivation for one bot: on rows as they are first read, and on the sessions that are stale in the vault."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from hermarium import derive, harnesses
from hermarium.codec import stable_id
from hermarium.derive.checkpoints import Checkpoint
from hermarium.derive.lineage import Output, SessionRows, derive_append, derive_lineage
from hermarium.derive.messages import CarriedFile
from hermarium.derive.observed import ObservedRow, observed_rows
from hermarium.derive.orphans import ParentFound
from hermarium.errors import DamagedText
from hermarium.harnesses.parsing import Parser
from hermarium.harnesses.source import Source
from hermarium.model import DerivedSession, Message, MessageMark, Problem, RowLinks, Session
from hermarium.sync.batches import BatchWriter
from hermarium.sync.corrections import Corrections
from hermarium.sync.files import FileKeeper
from hermarium.sync.lineages import lineages_of
from hermarium.sync.progress import Progress
from hermarium.vault import Vault
from hermarium.vault.writing.derivation_state import DerivationState, KeptSession, LineageMember
from hermarium.vault.writing.sync_state import SyncState

_ROWS_AT_ONCE = 3000  # Short sessions are loaded together.
_CHILD_SLACK = 60.0


def version_for(vault: Vault, bot: Any) -> tuple[str, str | None] | None:
    """What a bot's messages should be derived with, and its options. None if its messages can only be kept as given."""
    parser = harnesses.parser_of(bot.harness)
    if parser is None:
        return None
    options = bot.options
    if bot.machine == vault.machine:
        options = parser.options_in(vault.settings, bot.profile) or (options if parser.needs_options else None)
    if options is None and parser.needs_options:
        return None
    return f"{derive.VERSION}.{parser.VERSION}.{stable_id(options)}", options


class Deriver:
    def __init__(self, state: SyncState, batches: BatchWriter, bot: Any, source: Source | None) -> None:
        """`source` is only asked for the bytes of files. A pushed bot has none, since its own machine sends them."""
        self._batches, self._state = batches, DerivationState(state.vault, state.bot_id)
        wanted, parser = version_for(state.vault, bot), harnesses.parser_of(bot.harness)
        assert wanted is not None and parser is not None
        self._parser: type[Parser] = parser
        version, self._options = wanted
        if bot.derived_with != version:
            self._state.start_over(version, self._options, parser.relation_to)
        self._forgotten, self._forgotten_before = state.forgotten("message"), state.forgotten_before()
        self._blanks: set[tuple[str, int]] = set()
        self.files = FileKeeper(state, batches, parser.file_key, source)
        self.flaws: dict[str, Mapping[int, str]] = {}
        self.problems: list[Problem] = []
        self.sessions: set[str] = set()
        self.messages = 0

    @property
    def may_stream(self) -> bool:
        """Whether new rows can be derived as they are read. A forgotten period may drop whole sessions."""
        return not self._forgotten_before

    def session_rows(self, session: Session, rows: Iterable[ObservedRow], *, streamed: bool = False) -> SessionRows:
        return SessionRows(self._parser(session, self._options, self.files.document), rows, streamed)

    def run_new(self, sessions: Iterable[SessionRows]) -> None:
        """Derive a lineage that the vault has nothing of. Raises ParentFound."""
        batches, finished = self._batches, []
        for output in derive_lineage(sessions, self._forgotten, self._possible_parents()):
            if type(output) is RowLinks:
                if output.links:
                    batches.derived.links.append(output)
                    self._blank_if_forgotten(output)
            elif type(output) is Message:
                batches.batch.messages.append(output)
                self.messages += 1
            elif isinstance(output, MessageMark):
                batches.batch.message_marks.append(output)
            elif isinstance(output, CarriedFile):
                self.files.attach(output)
            elif isinstance(output, DerivedSession):
                finished.append(output)
        self._finish(finished)

    def run_stale(self, progress: Progress, only: Collection[str] | None = None) -> Iterator[None]:
        """Newest first. Yields whenever some have been derived, so that other bots get their turn."""
        attempted: set[tuple[str, str | None]] = set()
        while True:
            self._batches.flush()
            stale = [each for each in self._state.stale() if only is None or each.id in only]
            if not (stale := [each for each in stale if (each.id, each.parent) not in attempted]):
                return
            attempted.update((each.id, each.parent) for each in stale)
            relatives = self._state.with_relatives(stale)
            whole = [each for each in lineages_of(relatives.values()) if not self._append(each)]
            progress.expect(sum(member.rows for lineage in whole for member in lineage))
            for group in _in_groups(whole):
                self._run_group(group)
                progress.advance(sum(member.rows for lineage in group for member in lineage))
                yield

    def _append(self, lineage: Sequence[LineageMember]) -> bool:
        """Take the shortcut, if one session has only grown and no other was copied from its last turn."""
        member, *others = [each for each in lineage if each.stale]
        if others or not member.checkpoint:
            return False
        start = Checkpoint.parse(member.checkpoint)
        if any(each.copies_from == member.id and each.started_at > start.at - _CHILD_SLACK for each in lineage):
            return False
        try:
            kept = self._state.load([member], start.row)[member.id]
            rows = list(self._observed(kept))
        except DamagedText:
            return False
        if {(each.key, each.at) for each in kept.observations} - {(each.row.key, each.row.at) for each in rows}:
            return False
        if (outputs := derive_append(self.session_rows(kept.session, rows), start, self._forgotten)) is None:
            return False
        self._correct([member], {member.id: kept}, lambda: [outputs], start.position + 1)
        return True

    def _run_group(self, lineages: Sequence[Sequence[LineageMember]]) -> None:
        members = [member for lineage in lineages for member in lineage]
        possible_parents = self._possible_parents()

        def outputs() -> Iterator[Iterable[Output]]:
            for lineage in lineages:
                sessions = (self.session_rows(kept[each.id].session, self._observed(kept[each.id])) for each in lineage)
                yield derive_lineage(sessions, self._forgotten, possible_parents)

        try:
            kept = self._state.load(members)
            self._correct(members, kept, outputs)
        except (DamagedText, ParentFound) as error:
            if len(lineages) > 1:
                self._batches.flush()
                for lineage in lineages:
                    self._run_group([lineage])
            elif isinstance(error, ParentFound):
                self.adopt(members[0].id, error)
            else:
                self.problems.append(Problem(f"session {members[0].id}", str(error)))

    def adopt(self, session: str, found: ParentFound) -> None:
        self._batches.flush()
        self._state.set_parent(session, found.parent, found.relation)

    def _correct(
        self,
        members: Sequence[LineageMember],
        kept: Mapping[str, KeptSession],
        derivations: Callable[[], Iterable[Iterable[Output]]],
        first_position: int = 0,
    ) -> None:
        links = (row for each in kept.values() for row in each.links)
        ids, fates = {each.id: each.row_id for each in members}, self._state.fates(members, first_position)
        corrections, finished = Corrections(self._state, self._batches, self.files, ids, links, fates), []
        for output in (output for outputs in derivations() for output in outputs):
            if isinstance(output, RowLinks):
                blank = (output.session, output.number) in self._blanks
                corrections.add_links(output, forgotten=blank)
                if not blank:
                    self._blank_if_forgotten(output)
            elif isinstance(output, Message):
                corrections.add_message(output)
                if self._batches.full:
                    self._batches.send()
            elif isinstance(output, MessageMark):
                corrections.add_mark(output)
            elif isinstance(output, CarriedFile):
                self.files.attach(output)
            else:
                finished.append(output)
        corrections.finish(self._forgotten)
        touched = corrections.sessions | {each.id for each in members if each.stale}
        self._finish([each for each in finished if each.session.id in touched])
        self._batches.send()
        self.sessions |= corrections.sessions
        self.messages += len(corrections.messages)

    def _finish(self, finished: Sequence[DerivedSession]) -> None:
        """Only now do the sessions stop being stale, so a derivation that was killed is done again."""
        self.files.take_sent()
        self._batches.derived.sessions += finished
        self.flaws |= {each.session.id: each.flaws for each in finished if each.flaws}

    def _observed(self, kept: KeptSession) -> Iterator[ObservedRow]:
        for observed in observed_rows(kept.rows, kept.observations):
            if observed.row.forgotten:
                self._blanks.add((kept.session.id, observed.row.number))
            yield observed

    def _blank_if_forgotten(self, row: RowLinks) -> None:
        if row.at < self._forgotten_before or (self._forgotten and any(x.message in self._forgotten for x in row.own)):
            self._batches.derived.forgotten_rows.append(row)

    def _possible_parents(self) -> Callable[[Session], Mapping[str, Sequence[RowLinks]]] | None:
        return self._state.possible_parents if self._state.has_gone_sessions else None


def _in_groups(lineages: Iterable[Sequence[LineageMember]]) -> Iterator[list[Sequence[LineageMember]]]:
    group, size = [], 0
    for lineage in lineages:
        group.append(lineage)
        if (size := size + sum(member.rows + 5 for member in lineage)) >= _ROWS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group
