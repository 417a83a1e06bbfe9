"""Keeps what is new in one bot's source, and has it derived."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from hermarium import harnesses
from hermarium.derive.lineage import SessionRows
from hermarium.derive.observed import ObservedRow, first_seen
from hermarium.derive.orphans import ParentFound
from hermarium.errors import SourceError
from hermarium.harnesses.source import OVERLAP, Listing, Source, SourceRow, Survey, Transcript, source_errors
from hermarium.model import Problem, Prompt
from hermarium.sync.batches import BatchWriter, WriterThread
from hermarium.sync.deriving import Deriver
from hermarium.sync.forgotten import erase_files_sent_to, quote_remover
from hermarium.sync.lineages import lineages_of
from hermarium.sync.progress import Progress
from hermarium.sync.recorder import Recorder
from hermarium.vault.owner.prompted_memory import blank_lines
from hermarium.vault.writing.sync_state import ReadPosition, SyncState

# An edit in place changes no fingerprint, so each pass also rereads this many rows, going round the sessions.
_AUDITED_ROWS, _LONG_SESSION = 2000, 10_000
Audit = Literal["short sessions", "any session", "everything"]
_UNFINISHED = ReadPosition("", None)


class Importer:
    def __init__(self, state: SyncState, bot: Any, source: Source, survey: Survey, writer: WriterThread) -> None:
        self._state, self._source, self._survey = state, source, survey
        self._batches = BatchWriter(state, writer)
        self.deriver = Deriver(state, self._batches, bot, source)
        self._stored = state.sessions(survey.covers)
        self._rereads: set[str] = set()
        forgotten, before = state.forgotten("session"), state.forgotten_before()
        self._listings = {listing.id: listing for listing in survey.listings if listing.id not in forgotten}
        remembered = (each for each in self._listings.values() if each.active_at >= before or each.id in self._stored)
        changed = [each for each in remembered if self._fingerprint(each.id) != each.fingerprint]
        self.plan = sorted(changed, key=lambda each: each.active_at, reverse=True)
        self._forgotten = [listing for listing in survey.listings if listing.id in forgotten]
        self._forgotten_lines = state.forgotten("memory")
        self._remove_quote = quote_remover(state, harnesses.parser_of(bot.harness))
        self._flaws: dict[str, list[str]] = {}
        self._first_new: dict[str, int] = {}
        self.problems = list(survey.problems)
        self.sessions: set[str] = set()

    def _fingerprint(self, session_id: str) -> str | None:
        return self._stored[session_id].fingerprint if session_id in self._stored else None

    def audit(self, after: str | None, scope: Audit) -> str | None:
        """Plan to reread the sessions that are next in turn, and say where that leaves off."""
        everything = scope == "everything"
        if not (everything or self._source.edits_unseen):
            return after
        ids = sorted(self._listings.keys() & self._stored.keys(), key=lambda each: (each <= (after or ""), each))
        planned, budget = {listing.id for listing in self.plan}, _AUDITED_ROWS
        for session_id in ids:
            listing = self._listings[session_id]
            if not everything:
                if scope == "short sessions" and listing.size > _LONG_SESSION:
                    continue  # It would hold up the command.
                if (budget := budget - listing.size - 10) < 0 and self._rereads:
                    break
            self._rereads.add(after := session_id)
            if session_id not in planned:  # An audit is no import, so it shows no progress.
                self.plan.append(listing if everything else replace(listing, size=0))
        return after

    def run(self, progress: Progress) -> Iterator[None]:
        """Yields so that other bots get their turn, but only between lineages: a huge one takes much memory."""
        self._mark_gone()
        in_vault = self._stored.keys() | {each.parent for each in self._stored.values() if each.parent}
        may_stream = self.deriver.may_stream and self._survey.covers is None  # A glance can't rule out stored children.
        for lineage in lineages_of(self.plan):
            if may_stream and not any(in_vault & {each.id, each.copies_from} for each in lineage):
                self._import_new(lineage)
            else:
                for listing in lineage:
                    self._record(listing)
            progress.advance(sum(listing.size for listing in lineage))
            if self._batches.full:
                self._batches.send()
                yield
        self._batches.send()

    def finish(self, progress: Progress) -> Iterator[None]:
        """It waits for what was sent, so it comes once all bots have been read."""
        yield from self.deriver.run_stale(progress)
        self.deriver.files.take_cached()
        self._batches.flush()
        self.deriver.files.drop_unclaimed()
        if self._forgotten:
            erase_files_sent_to(self._state, self._source, self._forgotten, self.deriver.files.unsettled())
        self._report_flaws()

    def _mark_gone(self) -> None:
        vanished = {uid: self._stored[uid] for uid in self._stored.keys() - self._listings.keys()}
        vanished = {uid: each for uid, each in vanished.items() if each.fingerprint is not None and not each.gone}
        if vanished and not self._survey.problems:
            self._state.mark_gone(each.row_id for each in vanished.values())
            self.sessions.update(vanished)

    def _import_new(self, lineage: Sequence[Listing]) -> None:
        """Its rows are derived as they are read, which spares reading them back from the vault."""
        begun: list[SessionRows] = []

        def sessions() -> Iterator[SessionRows]:
            for listing in lineage:
                if transcript := self._open(listing, None):
                    rows = self._kept(listing, transcript, Recorder(listing.id))
                    begun.append(self.deriver.session_rows(transcript.session, rows, streamed=len(lineage) == 1))
                    yield begun[-1]

        remaining = sessions()
        try:
            self.deriver.run_new(remaining)
        except ParentFound as found:
            for session in (begun[0], *remaining):
                for _ in session.rows:
                    pass
            self.deriver.adopt(begun[0].parser.session.id, found)

    def _record(self, listing: Listing) -> None:
        stored = self._stored.get(listing.id)
        if transcript := self._open(listing, stored.cursor if stored and listing.id not in self._rereads else None):
            last = 2 * OVERLAP if transcript.appended else None
            known = self._state.rows(stored.row_id, listing.id, last) if stored else ((), ())
            for _ in self._kept(listing, transcript, Recorder(listing.id, *known)):
                pass

    def _open(self, listing: Listing, cursor: str | None) -> Transcript | None:
        try:
            with source_errors():
                transcript = self._source.read(listing, cursor)
        except SourceError as error:
            self._fail(listing, error)
            return None
        if transcript.session.original != listing.copies_from:
            transcript.session.copies_from = listing.copies_from
        return transcript

    def _kept(self, listing: Listing, transcript: Transcript, recorder: Recorder) -> Iterator[ObservedRow]:
        """Keeps the transcript as it is gone through, and gives the rows that are new."""
        batches, whole = self._batches, True
        self._first_new[listing.id] = recorder.first_new
        changed = listing.fingerprint != self._fingerprint(listing.id)
        try:
            for row in _guarded(transcript):
                if recorder.see(row):
                    changed = True
                    self._keep(listing, row)
                    yield first_seen(row)
                if batches.full:
                    self._file(transcript, recorder, _UNFINISHED)
                    batches.send()
        except SourceError as error:
            self._fail(listing, error)
            whole = False
        whole = whole and not transcript.interrupted
        if whole and not transcript.appended:
            recorder.see_the_rest_gone()
        if self._add_prompts(transcript, recorder) or changed or recorder.observations:
            self._file(
                transcript, recorder, ReadPosition(listing.fingerprint, transcript.cursor) if whole else _UNFINISHED
            )

    def _keep(self, listing: Listing, row: SourceRow) -> None:
        for data in row.blobs:
            self.deriver.files.keep_inline(data)
        if row.flaw:
            self._flaws.setdefault(listing.id, []).append(row.flaw)
        row.blobs = ()
        self._remove_quote(row)
        self._batches.add_row(row)

    def _file(self, transcript: Transcript, recorder: Recorder, position: ReadPosition) -> None:
        batches, session = self._batches, transcript.session
        session.read_at = time.time()
        batches.sessions[session.id], batches.positions[session.id] = session, position
        batches.batch.observations += recorder.observations
        recorder.observations = []
        self.sessions.add(session.id)

    def _add_prompts(self, transcript: Transcript, recorder: Recorder) -> bool:
        """A prompt counts from the first row that we saw with it."""
        session, stored = transcript.session.id, self._stored.get(transcript.session.id)
        system = blank_lines(transcript.system_prompt or "", self._forgotten_lines)  # As the vault would hold it.
        current = [
            Prompt(session, "system", system, recorder.first_new),
            Prompt(session, "tools", transcript.tools or "", recorder.first_new),
        ]
        current = [prompt for prompt in current if prompt.text]
        latest = self._state.latest_prompts(stored.row_id, session) if stored and current else {}
        new = [prompt for prompt in current if prompt.text != latest.get(prompt.kind)]
        for prompt in new:
            self._batches.add_prompt(prompt)
        return bool(new)

    def _fail(self, listing: Listing, error: SourceError) -> None:
        self.problems.append(Problem(f"{self._source.home}, session {listing.id}", str(error)))

    def _report_flaws(self) -> None:
        """Each is told once, when its row is first kept."""
        for session, flaws in self.deriver.flaws.items():
            new = [
                f"record {row + 1} {flaw}"
                for row, flaw in flaws.items()
                if row >= self._first_new.get(session, row + 1)
            ]
            self._flaws.setdefault(session, []).extend(new)
        for session, found in self._flaws.items():
            if found:
                more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
                self._survey.events.append(Problem(f"session {session}", f"{found[0]}{more}. The rest was read."))


def _guarded(transcript: Transcript) -> Iterator[SourceRow]:
    with source_errors():
        yield from transcript.rows
