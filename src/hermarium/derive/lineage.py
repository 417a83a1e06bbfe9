"""Derives a lineage: a session, and those that begin with a copy of it or of each other."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice, tee
from operator import attrgetter

from msgspec import Struct

from hermarium.derive import orphans
from hermarium.derive.alignment.evidence import Evidence
from hermarium.derive.alignment.runs import NEW, Verdict
from hermarium.derive.checkpoints import Checkpoint, CheckpointFinder, basis_of, is_plain_append
from hermarium.derive.contexts import Contexts, LinkedRow
from hermarium.derive.fates import Fates
from hermarium.derive.messages import CarriedFile, MessageBuilder
from hermarium.derive.observed import ObservedRow
from hermarium.derive.readings import Reading, readings_of
from hermarium.harnesses.parsing import Parser
from hermarium.model import Charge, DerivedSession, Message, MessageMark, RowLinks, Session

# A row's links come before its messages and files. Marks come last, and correct the fates that messages came with.
Output = RowLinks | Message | CarriedFile | DerivedSession | MessageMark
PossibleParents = Callable[[Session], Mapping[str, Sequence[RowLinks]]]


class SessionRows(Struct):
    parser: Parser
    rows: Iterable[ObservedRow]
    streamed: bool = False  # No row has vanished and no session copies this one, so links need not be remembered.


def derive_lineage(
    sessions: Iterable[SessionRows], forgotten: Container[str], possible_parents: PossibleParents | None = None
) -> Iterator[Output]:
    """Parents come first. Raises `orphans.ParentFound` at once if the first session is a copy of one outside."""
    derivation = None
    for session in sessions:
        readings = readings_of(session.rows, session.parser)
        if derivation is None:
            derivation = _Derivation(forgotten, replays=session.parser.replays)
            if possible_parents and session.parser.replays:
                opening = list(islice(readings, 2 * orphans.OPENING))
                orphans.look_for_parent(session.parser.session, opening, possible_parents)
                readings = chain(opening, readings)
        yield from derivation.session(session, readings)
    if derivation:
        yield from derivation.end()


def derive_append(session: SessionRows, start: Checkpoint, forgotten: Container[str]) -> list[Output] | None:
    """The shortcut: what the whole derivation gives from a checkpoint on, or None if that takes the whole."""
    parser = session.parser
    if start.basis != basis_of(parser.session):
        return None
    parser.restore_state(start.state)
    readings = list(readings_of(session.rows, parser))
    if not is_plain_append(readings, start):
        return None
    derivation = _Derivation(forgotten, replays=parser.replays)
    outputs = [*derivation.session(session, iter(readings), start), *derivation.end()]
    return None if derivation.builder.stray_results else outputs


class _Derivation:
    def __init__(self, forgotten: Container[str], *, replays: bool) -> None:
        self.builder, self._replays = MessageBuilder(forgotten, replays=replays), replays
        self._evidence, self._fates = Evidence(), Fates()
        self._rows: dict[str, list[RowLinks]] = {}
        self._replaced: set[str] = set()
        self._remembers = True

    def session(
        self, source: SessionRows, readings: Iterator[Reading], start: Checkpoint | None = None
    ) -> Iterator[Output]:
        session, builder = source.parser.session, self.builder
        parent_rows = self._rows.get(session.original or "", [])
        contexts = Contexts(session, parent_rows, self._evidence, replays=self._replays)
        checkpoints = CheckpointFinder(start, replays=self._replays, inherits=bool(parent_rows))
        self._remembers = self._replays or not source.streamed
        charges: dict[tuple[object, int], Charge] = {}
        flaws = {}
        builder.begin(session.id, start.position if start else 0, gone=session.gone)
        for reading, verdicts in _judged(readings, None if start else contexts):
            observed, parsed, position = reading.observed, reading.parsed, builder.position
            row = builder.add(reading, verdicts)
            checkpoints.add(reading, row, position)
            if parsed.flaw:
                flaws[row.number] = parsed.flaw
            if parsed.spent and not any(link.copy for link in row.links):
                for place, usage in enumerate((parsed.spent, *parsed.consulted)):
                    charge = Charge(session.id, row.number, parsed.spent_at or row.at, usage)
                    charges.setdefault((parsed.spent_id or row.number, place), charge).usage = usage
            if reading.replaced:
                self._replaced.update(said.message.id for said in reading.replaced)
            if self._remembers and row.links:
                contexts.rows.append(
                    LinkedRow(row, observed.live_until, observed.gone_at, observed.status == "compacted")
                )
            yield row
            if builder.finished:
                yield from self._finished()
        self._fates.add_session(session, contexts.rows, contexts.retried)
        self._rows[session.id] = [each.row for each in contexts.rows]
        yield DerivedSession(
            session=source.parser.describe(),
            first_row=start.row if start else 0,
            checkpoint=checkpoints.result(session),
            charges=list(charges.values()),
            flaws=flaws,
        )

    def end(self) -> Iterator[Output]:
        self.builder.end()
        yield from self._finished()
        yield from self._fates.changed(self._replaced)

    def _finished(self) -> list[Message | CarriedFile]:
        finished, self.builder.finished = self.builder.finished, []
        for each in finished if self._remembers else ():
            if isinstance(each, Message):
                self._fates.note(each)
        return finished


def _judged(readings: Iterator[Reading], contexts: Contexts | None) -> Iterator[tuple[Reading, Sequence[Verdict]]]:
    """Each row with a verdict on each of its items. Without `contexts`, all are new."""
    if contexts is None:
        yield from ((reading, [NEW] * len(reading.items)) for reading in readings)
        return
    for period, its_readings in groupby(readings, attrgetter("period")):
        behind, ahead = tee(its_readings)
        items = (item for reading in ahead if not reading.observed.row.inherited for item in reading.items)
        verdicts = contexts.judge(items, period)
        for reading in behind:
            if reading.observed.row.inherited:
                yield reading, [contexts.original_of(item) for item in reading.items]
            else:
                yield reading, [next(verdicts) for _ in reading.items]
