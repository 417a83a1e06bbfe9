"""Writes the cron jobs and the memory of a made-up Hermes home, as Hermes 0.22 would."""

import os
import uuid
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import apsw

from hermarium.codec import dumps, loads
from hermarium.harnesses.hermes.memory_files import has_entries
from hermarium.harnesses.hermes.memory_writes import writes_of
from hermarium.harnesses.hermes.synthetic import SyntheticHome

_EXECUTIONS = """CREATE TABLE IF NOT EXISTS executions (
    id TEXT PRIMARY KEY, job_id, status, claimed_at, started_at, finished_at, error, delivery_outcome)"""


def iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()


def set_job(home: SyntheticHome, job: str, **fields: Any) -> None:
    """Add a job, or change it."""
    path = home.home / "cron" / "jobs.json"
    path.parent.mkdir(exist_ok=True)
    jobs = {each["id"]: each for each in (loads(path.read_bytes())["jobs"] if path.exists() else [])}
    jobs[job] = jobs.get(job, {"id": job, "name": job, "enabled": True, "created_at": iso(home.now)}) | fields
    path.write_text(dumps({"jobs": list(jobs.values())}), encoding="utf-8")


def cron_session_id(home: SyntheticHome, job: str) -> str:
    return f"cron_{job}_{datetime.fromtimestamp(home.now, UTC):%Y%m%d_%H%M%S}"


def record_run(
    home: SyntheticHome,
    job: str,
    began: float,
    output: str,
    *,
    error: str | None = None,
    undelivered: str | None = None,
) -> None:
    """A run that ends now."""
    status, delivery = "failed" if error else "completed", "failed" if undelivered else "delivered"
    set_job(home, job, last_run_at=iso(home.now), last_error=error, last_delivery_error=undelivered)
    with closing(apsw.Connection(str(home.home / "cron" / "executions.db"))) as database:
        database.pragma("synchronous", "off")
        database.execute(_EXECUTIONS)
        values = (uuid.uuid4().hex, job, status, iso(began), iso(began), iso(home.now), error, delivery)
        database.execute("INSERT INTO executions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    path = home.home / "cron" / "output" / job / f"{datetime.fromtimestamp(home.now, UTC):%Y-%m-%d_%H-%M-%S}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    ending = f" (FAILED)\n\n## Error\n\n```\n{error}\n```\n" if error else f"\n\n## Response\n\n{output}\n"
    path.write_text(f"# Cron Job: {job}{ending}", encoding="utf-8")


def remember(home: SyntheticHome, session: str, tool: str, arguments: dict[str, Any]) -> None:
    """Call `memory` or `skill_manage`, and change the file as it would."""
    home.tool(session, tool, arguments, dumps({"success": True}))
    for write in writes_of(tool, dumps(arguments), None):
        path = home.home / _path_of(write.file)
        write_file(home, write.file, write.applied_to(path.read_text(encoding="utf-8") if path.exists() else None))


def write_file(home: SyntheticHome, file: str, text: str | None) -> None:
    path = home.home / _path_of(file)
    if text is None:
        return path.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return os.utime(path, (home.now, home.now))


def _path_of(file: str) -> str:
    return f"memories/{file}" if has_entries(file) else file
