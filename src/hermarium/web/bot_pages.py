"""What the pages of one bot share: finding it, and the header above them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from hermarium.history import links
from hermarium.history.overview import source_problems
from hermarium.vault import View
from hermarium.vault.queries.bots import StoredBot, find_bot, last_change, standing_problems
from hermarium.web.context import Caller
from hermarium.web.pages import render

_SMALL_IMPORT = 2000  # Rows. A few new messages are nothing to wait for.


def import_progress(caller: Caller) -> tuple[int, int] | None:
    """Rows done and to do, while a large import runs."""
    progress = caller.follower.progress if caller.follower else None
    return progress if progress and progress[1] > _SMALL_IMPORT else None


def live_page(caller: Caller, view: View, template: str, /, **context: Any) -> HTMLResponse:
    """A page that names its sources' errors, and knows which state of the vault it shows."""
    problems = source_problems(view, context.get("bot"))
    not_kept = {bot.id for bot, _ in problems if standing_problems(view, bot.row_id)}
    return render(caller.request, template, change=last_change(view), problems=problems, not_kept=not_kept, **context)


class BotPage(NamedTuple):
    caller: Caller
    view: View
    bot: StoredBot

    def render(self, template: str, /, **context: Any) -> HTMLResponse:
        return live_page(self.caller, self.view, template, bot=self.bot, **context)


@contextmanager
def bot_page(caller: Caller, name: str) -> Iterator[BotPage]:
    """An id that the bot once had leads to the same page under its present one."""
    with caller.read() as view:
        bot = find_bot(view, name)
        if name != bot.id:
            rest = quote(caller.request.scope["path"].removeprefix(links.bot_page(name)))
            query = caller.request.scope["query_string"].decode("latin-1")
            raise HTTPException(307, headers={"Location": f"{links.bot_page(bot.id)}{rest}{'?' * bool(query)}{query}"})
        yield BotPage(caller, view, bot)
