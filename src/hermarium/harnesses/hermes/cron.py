"""Hermes' cron jobs, and their runs, which it records in three places that nothing links but the job and the time.

    executions.db   03:00:01 to 03:00:09, completed     the newest 1,000 runs of all jobs
    state.db        cron_JOB_20270104_030002            unless the job only runs a script
    output/JOB/     2027-01-04_03-00-08.md              the newest 50, until the job is deleted

The last two are named in Hermes' own time zone, so all three are matched by that clock.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from hermarium import disk
from hermarium.codec import dumps, json_object
from hermarium.errors import SourceError
from hermarium.harnesses import jsonl
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.markers import unstyled
from hermarium.harnesses.readonly import ReadOnlyDatabase, database_stamp
from hermarium.harnesses.records import id_of, object_of, text_of
from hermarium.harnesses.times import epoch
from hermarium.model import CronJob, CronRun

SESSION_PREFIX = "cron_"
_SESSION = re.compile(r"cron_(.+)_(\d{8}_\d{6})")
_OUTPUT = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\.md")
_HEADING = re.compile(r"# Cron Job: (.*?)( \(FAILED\))? *$", re.MULTILINE)
_FAILED_SCRIPT = re.compile(r"^\*\*Status:\*\* (?:script failed|BLOCKED)\s+", re.MULTILINE)
_RESPONSE = re.compile(r"^(?:## Response|\*\*Mode:\*\*.*\n+---)\n+", re.MULTILINE)
_GRACE = 300  # Seconds. Hermes looks for due jobs once a minute.
_LONGEST_RUN = timedelta(hours=6)
_ROUNDING = timedelta(seconds=2)


class CronSession(NamedTuple):
    id: str
    title: str | None
    started_at: float | None  # None if it was forgotten.


class _Run(Struct):
    record: CronRun
    start: datetime  # By Hermes' clock.
    end: datetime | None


def job_of(session_id: str) -> str | None:
    return named[1] if (named := _SESSION.fullmatch(session_id)) else None


def response_in(output: str) -> str:
    """A run's output file without the prompt before it."""
    return _RESPONSE.split(unstyled(output), 1)[-1].strip()


class Cron:
    """One reading of a home's `cron` folder."""

    def __init__(self, home: Path, now: float) -> None:
        self._folder, self._now = home / "cron", now
        self._names: dict[str, str] = {}  # Of jobs that have left the list.
        self._zone: tzinfo | None = None

    def stamp(self) -> str:
        """It also changes when a job becomes overdue."""
        overdue = []
        with suppress(SourceError, OSError):
            overdue = [job.id for job in self._listed() if job.state == "overdue"]
        files = disk.stamp(self._folder / "jobs.json", *self._folder.glob("output/*"))
        return f"{files} {database_stamp(self._folder / 'executions.db')} {overdue}"

    def runs(self, sessions: Iterable[CronSession], kept: Callable[[str, float], Iterable[CronRun]]) -> list[CronRun]:
        """The runs that are new or have changed.

        `sessions` belong to no kept run. `kept` gives a job's runs since a moment, whole.
        """
        executions, outputs = self._executions(), self._outputs()
        unlinked, listed = defaultdict[str, list[CronSession]](list), {job.id: job for job in self._listed()}
        for session in sessions:
            if job := job_of(session.id):
                unlinked[job].append(session)
        changed = []
        for job in {*executions, *outputs, *unlinked}:
            runs, files, record = executions[job], outputs[job], json_object(job in listed and listed[job].fields)
            zone = (_moment(record.get("created_at")) or datetime.now(self._zone)).tzinfo
            starts = [*(run.record.at for run in runs), *(_clock_of(path.stem).timestamp() for path in files)]
            known = {run.id: run for run in kept(job, min(starts, default=self._now) - 86_400)}
            for run in runs:
                _carry_over(known.get(run.record.id), run.record)
            runs += [_by_session(replace(run)) for run in known.values() if run.id == run.session]
            runs = self._with_sessions(job, runs, unlinked[job])
            taken = {run.output_file for run in known.values()}
            runs += self._attach_outputs(job, runs, [path for path in files if path.name not in taken], zone)
            _note_delivery(record, [run.record for run in runs])
            changed += [run.record for run in runs if run.record != known.get(run.record.id)]
        return changed

    def jobs(self, kept: Collection[CronJob], with_runs: Iterable[str]) -> list[CronJob]:
        """Those in the list, and those that have left it. Call it after `runs`, which finds the latter's names."""
        unknown = {job: CronJob(id=job, name=self._names.get(job, job), state="deleted") for job in with_runs}
        left = {job.id: replace(job, state=_state_on_leaving(job), next_run_at=None) for job in kept}
        return list((unknown | left | {job.id: job for job in self._listed()}).values())

    def _listed(self) -> list[CronJob]:
        path = self._folder / "jobs.json"
        if not path.exists():
            return []
        document = jsonl.document(path)
        records = document.get("jobs") if isinstance(document, dict) else document
        if not isinstance(records, list) or not all(object_of(each).get("id") for each in records):
            raise SourceError(f"{path} is not a list of jobs with ids.")
        return [_job(record, self._now) for record in records]

    def _executions(self) -> defaultdict[str, list[_Run]]:
        found, path = defaultdict[str, list[_Run]](list), self._folder / "executions.db"
        if path.exists():
            with closing(ReadOnlyDatabase(path)) as database:
                for record in database.records("executions"):
                    if began := _moment(record.get("claimed_at") or record.get("started_at")):
                        found[id_of(record["job_id"])].append(_execution(record, began))
                        self._zone = began.tzinfo
        return found

    def _outputs(self) -> defaultdict[str, list[Path]]:
        found = defaultdict[str, list[Path]](list)
        for path in sorted(self._folder.glob("output/*/*.md")):
            if _OUTPUT.fullmatch(path.name) and not path.is_symlink():
                found[id_of(path.parent.name)].append(path)
        return found

    def _with_sessions(self, job: str, runs: list[_Run], sessions: Iterable[CronSession]) -> list[_Run]:
        runs, left = sorted(runs, key=lambda run: run.start), []
        for session in sessions:
            if session.title:
                self._names.setdefault(job, id_of(session.title.rpartition(" · ")[0] or session.title))
            if (run := _run_at(runs, _clock_of(session.id))) and run.record.session in (None, session.id):
                run.record.session = session.id
            else:
                at = _clock_of(session.id).timestamp() if session.started_at is None else session.started_at
                left.append(
                    _by_session(CronRun(job=job, id=session.id, at=at, status="unrecorded", session=session.id))
                )
        return sorted([*runs, *left], key=lambda run: run.start)

    def _attach_outputs(self, job: str, runs: list[_Run], paths: Iterable[Path], zone: tzinfo | None) -> list[_Run]:
        """Returns the runs of which only the output is left."""
        alone = []
        for path in paths:
            written = _clock_of(path.stem)
            try:
                text = path.read_text(encoding="utf-8-sig", errors="replace")
            except FileNotFoundError:
                continue
            if (run := _run_at(runs, written)) is None or run.record.output_file:
                at = written.replace(tzinfo=zone).timestamp()
                alone.append(run := _Run(CronRun(job=job, id=path.stem, at=at, status="unrecorded"), written, written))
            record = run.record
            record.output_file, record.output = path.name, text
            if heading := _HEADING.match(bare := unstyled(text)):
                self._names[job] = id_of(heading[1])
                if record.status == "unrecorded":
                    record.error = _error_in(bare, failed=bool(heading[2]))
                    record.status = "completed" if record.error is None else "failed"
        return alone


def _job(record: Record, now: float) -> CronJob:
    schedule, due = record.get("schedule"), _moment(record.get("next_run_at"))
    shown = record.get("schedule_display") or object_of(schedule).get("display") or text_of(schedule)
    job = CronJob(id=id_of(record["id"]), name=id_of(record.get("name") or record["id"]), state="scheduled")
    job.schedule, job.fields = id_of(shown), dumps(record)
    if record.get("state") == "completed":
        job.state = "completed"
    elif record.get("enabled") is False or record.get("state") == "paused":
        job.state = "paused"
    elif due:
        job.next_run_at = epoch(due.timestamp())
        job.state = "overdue" if due.timestamp() < now - _GRACE else "scheduled"
    return job


def _state_on_leaving(job: CronJob) -> Any:
    """Hermes drops a job from its list once it has run as often as it was meant to."""
    repeat = object_of(json_object(job.fields).get("repeat"))
    on_last_run = isinstance(done := repeat.get("completed"), int) and repeat.get("times") in (done, done + 1)
    was_due = job.next_run_at is not None and job.next_run_at <= datetime.now().timestamp()
    return "completed" if job.state == "completed" or (on_last_run and was_due) else "deleted"


def _execution(record: Record, began: datetime) -> _Run:
    ended, status = _moment(record.get("finished_at")), record.get("status")
    run = CronRun(job=id_of(record["job_id"]), id=id_of(record["id"]), at=began.timestamp(), status="running")
    run.ended_at, run.error = ended.timestamp() if ended else None, text_of(record.get("error"))
    if status not in ("claimed", "running"):
        run.status = "completed" if status == "completed" else "failed"
    if record.get("delivery_outcome") == "failed":
        run.delivery_error = ""
    return _Run(run, began.replace(tzinfo=None, microsecond=0), ended and ended.replace(tzinfo=None))


def _by_session(record: CronRun) -> _Run:
    return _Run(record, _clock_of(record.id), None)


def _carry_over(known: CronRun | None, run: CronRun) -> None:
    if known:
        run.at, run.session, run.output_file, run.output = known.at, known.session, known.output_file, known.output
        run.delivery_error = known.delivery_error or run.delivery_error


def _run_at(runs: list[_Run], moment: datetime) -> _Run | None:
    """`runs` are in order of their starts."""
    index = bisect_right(runs, moment, key=lambda run: run.start)
    run = runs[index - 1] if index else None
    return run if run and moment <= (run.end or run.start + _LONGEST_RUN) + _ROUNDING else None


def _note_delivery(job: Mapping[str, Any], runs: Iterable[CronRun]) -> None:
    """Only the job's record says why a delivery failed, and only of its latest run."""
    error, ran = text_of(job.get("last_delivery_error")), _moment(job.get("last_run_at"))
    if error and ran:
        before = (run for run in runs if run.at <= ran.timestamp())
        if latest := max(before, key=lambda run: run.at, default=None):
            latest.delivery_error = error


def _error_in(output: str, *, failed: bool) -> str | None:
    if failed:
        return output.rpartition("## Error")[2].strip("`\n ").rpartition("\n")[2]
    status = _FAILED_SCRIPT.search(output.partition("\n## ")[0])
    return output[status.end() :].strip() if status else None


def _moment(value: object) -> datetime | None:
    """A time without a zone is the machine's."""
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.astimezone()


def _clock_of(name: str) -> datetime:
    """The time that ends a session's id, or is an output's name."""
    return datetime.strptime(re.sub(r"\D", "", name)[-14:], "%Y%m%d%H%M%S")
