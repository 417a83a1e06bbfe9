"""The address of each page, for every face that points at one."""

from datetime import date
from urllib.parse import quote, urlencode

from hermarium.settings import Settings


def base_url(settings: Settings, port: int | None = None) -> str:
    if settings.public_url:
        return settings.public_url.rstrip("/")
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::") else settings.host
    return f"http://{f'[{host}]' if ':' in host else host}:{port or settings.port}"


def sign_in(settings: Settings, token: str) -> str:
    return f"{base_url(settings)}/?token={quote(token)}"


def bot_page(bot: str) -> str:
    return f"/apps/bots/{bot}"


def history_page(bot: str, tab: str = "conversations") -> str:
    return f"{bot_page(bot)}/history/{tab}"


def month_page(bot: str, month: date) -> str:
    return f"{history_page(bot)}/{month:%Y-%m}"


def day_page(bot: str, day: date, message: str | None = None) -> str:
    return f"{month_page(bot, day)}/{day}{_opened_at(message)}"


def session_page(bot: str, session: str, message: str | None = None) -> str:
    return f"{bot_page(bot)}/sessions/{quote(session, safe='')}{_opened_at(message)}"


def file_page(bot: str, file: str) -> str:
    return f"{bot_page(bot)}/history/files?file={quote(file)}"


def file_bytes(bot: str, file: str, *, download: bool = False) -> str:
    return f"/api/bots/files/{quote(file)}?botId={bot}{'&download=1' * download}"


def trace_page(bot: str, session: str, message: str | None = None) -> str:
    """With a bot's message, the call that produced it."""
    return f"{bot_page(bot)}/trace/{quote(session, safe='')}{f'?message={quote(message)}' if message else ''}"


def job_page(bot: str, job: str | None = None) -> str:
    """Without a job, the list of them."""
    return f"{bot_page(bot)}/jobs{'' if job is None else '/' + quote(job, safe='')}"


def memory_page(bot: str, at: float | None = None) -> str:
    """With a time, opened at the change that was made then."""
    return f"{bot_page(bot)}/memory{f'?at={at:.3f}#found' if at else ''}"


def usage_page(bot: str | None = None, **choices: object) -> str:
    return with_query("/usage", bot=bot, **choices)


def export_download(bot: str, form: str, day: date | None = None, session: str | None = None, **only: object) -> str:
    return with_query(f"/api/bots/{bot}/export", format=form, day=day, session=session, **only)


def with_query(path: str, /, **parameters: object) -> str:
    """Parameters without a value are left out."""
    query = urlencode({name: value for name, value in parameters.items() if value}, errors="replace")
    return f"{path}?{query}" if query else path


def _opened_at(message: str | None) -> str:
    return f"?at={quote(message)}#m-{quote(message)}" if message else ""
