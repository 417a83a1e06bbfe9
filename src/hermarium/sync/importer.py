"""Brings one bot up to date with its source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from hermarium.errors import SourceError
from hermarium.harnesses.source import Listing, ParsedRow, Source, Survey, Transcript
from hermarium.model import Problem, Prompt, Session
from hermarium.sync.batches import BatchWriter, WriterThread
from hermarium.sync.contexts import Contexts
from hermarium.sync.drafts import Drafts
from hermarium.sync.files import FileTaker
from hermarium.sync.merge import Merge
from hermarium.sync.parents import Parents
from hermarium.sync.seen import SeenRows
from hermarium.vault.writing.sync_state import ReadPosition, SessionState, SyncState

# An edit in place changes no fingerprint, so each pass also rereads this many rows, going round the sessions.
_AUDITED_ROWS = 2000
_UNFINISHED = ReadPosition("", None)


class Importer:
    def __init__(self, ledger: SyncState, source: Source, survey: Survey, writer: WriterThread) -> None:
        self._ledger, self._source, self._survey = ledger, source, survey
        self._outbox = BatchWriter(ledger, writer)
        self._files = FileTaker(ledger, source, self._outbox)
        self._standings = ledger.standings()
        self._rereads: set[str] = set()
        forgotten = ledger.forgotten("session")
        self._listings = {listing.id: listing for listing in survey.listings if listing.id not in forgotten}
        self._vanished = self._standings.keys() - self._listings.keys()
        before = ledger.forgotten_before()
        remembered = (
            each for each in self._listings.values() if each.active_at >= before or each.id in self._standings
        )
        changed = [each for each in remembered if self._fingerprint(each.id) != each.fingerprint]
        self.plan = _parents_first(sorted(changed, key=lambda each: each.active_at, reverse=True))
        links = {uid: each.parent for uid, each in self._standings.items() if each.parent and _inherits(each)}
        links |= {each.id: each.copies_from for each in survey.listings if each.copies_from}
        self._parents = Parents(ledger, self._outbox, links, self._vanished)
        self.problems = list(survey.problems)
        self.sessions = self.messages = 0

    @property
    def files(self) -> int:
        return len(self._files.changed)

    def _fingerprint(self, session_id: str) -> str | None:
        return self._standings[session_id].fingerprint if session_id in self._standings else None

    def audit(self, after: str | None, *, everything: bool) -> str | None:
        """Plan to reread the sessions that are next in turn, and say where that leaves off."""
        if not (everything or self._source.edits_unseen):
            return after
        ids = sorted(self._listings.keys() & self._standings.keys(), key=lambda each: (each <= (after or ""), each))
        planned, budget = {listing.id for listing in self.plan}, _AUDITED_ROWS
        for session_id in ids:
            listing = self._listings[session_id]
            if not everything:
                if listing.size > _AUDITED_ROWS:
                    continue  # It would hold up new messages. Its last rows are reread as it grows.
                if (budget := budget - listing.size - 10) < -10:
                    break
            self._rereads.add(after := session_id)
            if session_id not in planned:  # An audit is no import, so it shows no progress.
                self.plan.append(listing if everything else replace(listing, size=0))
        return after

    def run(self, advance: Callable[[int], None]) -> Iterator[None]:
        """Yields so that other bots get their turn, but only between sessions: a huge one takes much memory."""
        for listing in self.plan:
            try:
                self._import(listing)
            except SourceError as error:
                self.problems.append(Problem(f"{self._source.home}, session {listing.id}", str(error)))
            advance(listing.size)
            if self._outbox.full:
                self._outbox.send()
                yield
        self._files.take_cached()
        self._outbox.send()
        self._outbox.wait()
        standings = map(self._standings.__getitem__, self._vanished)
        vanished = [each.row_id for each in standings if each.fingerprint is not None and not each.gone]
        if vanished and not self._survey.problems:
            self._ledger.mark_gone(vanished)
            self.sessions += len(vanished)

    def _import(self, listing: Listing) -> None:
        outbox, standing, replays = self._outbox, self._standings.get(listing.id), self._source.replays
        stored_as = standing.row_id if standing else None
        transcript = _guarded(
            self._source, listing, standing.cursor if standing and listing.id not in self._rereads else None
        )
        self._parents.make_ready_for(listing.id)
        session = _linked(transcript.session, standing)
        seen = SeenRows(self._ledger, outbox, listing.id, stored_as, appended=transcript.appended)
        drafts = Drafts(self._ledger, outbox, self._files, listing.id, stored_as)

        def file_session(bookmark: ReadPosition) -> None:
            outbox.sessions[listing.id], outbox.bookmarks[listing.id] = _linked(transcript.session, standing), bookmark

        contexts = Contexts(seen, session, self._parents, replays=replays)
        merge = Merge(outbox, seen, contexts, drafts, replays=replays)
        try:
            for _ in merge.run(transcript):
                file_session(_UNFINISHED)
                outbox.send()
        except SourceError:
            if seen.changed:
                file_session(_UNFINISHED)
            raise
        finally:
            self.messages += drafts.count
            if flaws := merge.flaws:
                more = f" (and {len(flaws) - 1} more)" if len(flaws) > 1 else ""
                self._survey.events.append(Problem(f"session {listing.id}", f"{flaws[0]}{more}. The rest was read."))
        if self._add_prompts(transcript, seen) or seen.changed or listing.fingerprint != self._fingerprint(listing.id):
            file_session(
                _UNFINISHED if transcript.interrupted else ReadPosition(listing.fingerprint, transcript.cursor)
            )
            self.sessions += 1
        if seen.whole:
            self._parents.remember(listing.id, seen.rows)

    def _add_prompts(self, transcript: Transcript, seen: SeenRows) -> bool:
        latest = self._ledger.latest_prompts(seen.stored_as, seen.session) if seen.stored_as else {}
        # Compression is what changes a prompt, so a later version begins where a context opened.
        opened = [row.number for row in seen.rows if row.opens and row.number >= seen.first_new] if latest else []
        current = [
            Prompt(seen.session, "system", transcript.system_prompt or "", max(opened, default=seen.first_new)),
            Prompt(seen.session, "tools", transcript.tools or "", max(opened, default=seen.first_new)),
        ]
        new = [prompt for prompt in current if prompt.text and prompt.text != latest.get(prompt.kind)]
        for prompt in new:
            self._outbox.add_prompt(prompt)
        return bool(new)


def _guarded(source: Source, listing: Listing, cursor: str | None) -> Transcript:
    """Whatever goes wrong in reading one session, the others are still read."""

    def guard(entries: Iterable[ParsedRow]) -> Iterator[ParsedRow]:
        with source_errors():
            yield from entries

    with source_errors():
        transcript = source.read(listing, cursor)
    transcript.entries = guard(transcript.entries)
    return transcript


@contextmanager
def source_errors() -> Iterator[None]:
    try:
        yield
    except SourceError:
        raise
    except Exception as error:
        raise SourceError(str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}") from error


def _inherits(standing: SessionState) -> bool:
    return standing.relation in ("branch", "continuation")


def _linked(session: Session, standing: SessionState | None) -> Session:
    """Hermes clears a child's link when it prunes the parent, which the vault still has."""
    if standing and standing.parent and (session.parent is None or _inherits(standing)):
        session.parent, session.relation = standing.parent, standing.relation
    return session


def _parents_first(listings: Sequence[Listing]) -> list[Listing]:
    waiting = {listing.id: listing for listing in listings}
    ordered: dict[str, Listing] = {}
    for listing in listings:
        chain: dict[str, Listing] = {}
        step: Listing | None = listing
        while step and step.id not in ordered and step.id not in chain:
            chain[step.id] = step
            step = waiting.get(step.copies_from or "")
        ordered.update(reversed(chain.items()))
    return list(ordered.values())
