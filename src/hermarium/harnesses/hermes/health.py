"""What a Hermes home says of its gateway and its model."""

from pathlib import Path

from hermarium import disk
from hermarium.codec import dumps, json_object
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.records import id_of, object_of, text_of
from hermarium.harnesses.times import epoch
from hermarium.model import Health
from hermarium.plugin.file_rules import root_of
from hermarium.redact import mask

_STALE_AFTER = 200  # Seconds. The gateway writes its heartbeat every 30.


def stamp(home: Path, now: float) -> str:
    """A heartbeat changes it only by starting or stopping."""
    return f"{_gateway(home, now)} {disk.stamp(home / 'sessions')}"


def health_of(home: Path, now: float) -> Health:
    health = Health()
    health.up_since, health.down_since = _gateway(home, now)
    # Hermes saves each request that it gives up on, under a name that ends with the time.
    saved = home.glob("sessions/request_dump_*.json")
    if path := max(saved, key=lambda each: each.stem.split("_")[-3:], default=None):
        dump = _object_in(path)
        if error := object_of(dump.get("error")):
            health.refused_at, health.refused_session = path.stat().st_mtime, id_of(dump.get("session_id"))
            health.refusal = id_of(mask(_in_words(error)))
    return health


def _gateway(home: Path, now: float) -> tuple[float | None, float | None]:
    """Since when it ran, and since when it hasn't. Its own state file says `running` even after it was killed."""
    served = _object_in(root_of(home) / "gateway_state.json").get("served_profiles")
    host = root_of(home) if isinstance(served, list) and home.name in served else home
    beat = _object_in(host / "state" / "gateway.heartbeat")
    if (last := epoch(beat.get("updated_at"))) is None:
        return None, None
    return epoch(beat.get("start_time")) or 0.0, last if now - last > _STALE_AFTER else None


def _in_words(error: Record) -> str:
    body = object_of(error.get("body"))
    said = text_of(object_of(body.get("error")).get("message")) or text_of(body.get("message"))
    if said and error.get("status_code"):
        return f"HTTP {error['status_code']}: {said}"
    return text_of(error.get("message")) or dumps(error)


def _object_in(path: Path) -> Record:
    try:
        return json_object(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        return {}
