"""The address of each page, for every face that points at one."""

from datetime import date
from urllib.parse import quote

from hermarium.settings import Settings


def base_url(settings: Settings, port: int | None = None) -> str:
    if settings.public_url:
        return settings.public_url.rstrip("/")
    host = "127.0.0.1" if settings.host in ("0.0.0.0", "::") else settings.host
    return f"http://{f'[{host}]' if ':' in host else host}:{port or settings.port}"


def bot_page(bot: str) -> str:
    return f"/apps/bots/{bot}"


def day_page(bot: str, day: date, message: str | None = None) -> str:
    return f"{bot_page(bot)}/history/conversations/{day:%Y-%m}/{day}{_opened_at(message)}"


def session_page(bot: str, session: str, message: str | None = None) -> str:
    return f"{bot_page(bot)}/sessions/{quote(session, safe='')}{_opened_at(message)}"


def file_page(bot: str, file: str) -> str:
    return f"{bot_page(bot)}/history/files?file={quote(file)}"


def file_bytes(bot: str, file: str, *, download: bool = False) -> str:
    return f"/api/bots/files/{quote(file)}?botId={bot}{'&download=1' * download}"


def trace_page(bot: str, session: str, message: str | None = None) -> str:
    """With a bot's message, the call that produced it."""
    return f"{bot_page(bot)}/trace/{quote(session, safe='')}{f'?message={quote(message)}' if message else ''}"


def _opened_at(message: str | None) -> str:
    return f"?at={quote(message)}#m-{quote(message)}" if message else ""
