"""`secrets`: which secrets the history holds, and where."""

from collections.abc import Iterator

from msgspec import Struct

from hermarium.codec import json_object
from hermarium.history import links
from hermarium.history.bots import bot_row_id
from hermarium.model import Message
from hermarium.redact import find_secrets
from hermarium.vault import View
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.kept import all_messages

_SHOWN_FROM = 20  # Of a secret this long, the first four characters tell which it is, and give nothing away.


class SecretPlace(Struct):
    bot: str
    session: str
    message: str  # The id to give `forget --message`.
    part: str
    url: str


class FoundSecret(Struct):
    kind: str
    masked: str
    places: list[SecretPlace]


def secrets_in_history(view: View, bot: str | None = None) -> list[FoundSecret]:
    """Each secret once, oldest first."""
    view.scope.require_owner()
    found, wanted = dict[str, FoundSecret](), bot_row_id(view, bot)
    for owner in (each for each in all_bots(view) if wanted in (None, each.row_id)):
        for message in all_messages(view, owner.row_id):
            secrets = {
                text[start:end]: (kind, part)
                for part, text in parts_of(message)
                for start, end, kind in find_secrets(text)
            }
            for value, (kind, part) in secrets.items():
                shown = value[:4] if len(value) >= _SHOWN_FROM and kind != "password" else ""
                url = links.session_page(owner.id, message.session, message.id)
                place = SecretPlace(owner.id, message.session, message.id, part, url)
                found.setdefault(value, FoundSecret(kind, f"{shown}…", [])).places.append(place)
    return list(found.values())


def parts_of(message: Message) -> Iterator[tuple[str, str]]:
    """Every text of a message, and what it is."""
    texts = {"text": message.text, "reasoning": message.reasoning, "quotation": message.reply_to}
    texts |= {"recalled memory": message.recall, "added text": message.context}
    yield from ((part, text) for part, text in texts.items() if text)
    for call in message.tool_calls:
        for part, text in ((f"{call.name} call", call.arguments), (f"{call.name} result", call.result or "")):
            # Escapes can hide a secret from a scan of the raw text.
            values = json_object(text) if "\\" in text else {}
            yield part, "\n".join(f"{name}: {value}" for name, value in values.items()) or text
