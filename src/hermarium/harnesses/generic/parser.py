"""What a record of a described harness means, by the keys that the settings name now."""

from collections.abc import Iterable

import msgspec

from hermarium.codec import dumps
from hermarium.harnesses.generic.keys import RecordKeys
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState
from hermarium.harnesses.records import Place, notice, parsed, record_of, text_in, text_places
from hermarium.harnesses.times import epoch
from hermarium.model import Message, Row
from hermarium.settings import Settings


class GenericParser(Parser):
    VERSION = 2
    needs_options = True

    @classmethod
    def options_in(cls, settings: Settings, profile: str) -> str | None:
        return next((dumps(RecordKeys.of(each)) for each in settings.sources.generic if each.name == profile), None)

    def begin(self) -> ParserState:
        self._keys = msgspec.json.decode(self.options or "", type=RecordKeys)
        return ParserState()

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        keys, record = self._keys, record_of(row, self._places)
        speaker, text = keys.speaker(record), text_in(keys.value(record, "text"))
        if not (speaker and text):
            return ParsedRow()
        at, role = epoch(keys.value(record, "time")) or row.at, keys.roles.get(speaker)
        typed = Message(role="human" if role == "user" else "bot", text=text, at=at)
        return parsed(row, record, [typed if role else notice(speaker[:40], text, at)])

    def _places(self, record: Record) -> Iterable[Place]:
        """Rows of vault format 0001 lack their text, under the key that was in force then."""
        place = self._keys.place(record, "text")
        return [*(text_places(*place) if place else ()), *self._keys.candidates(record, "text")]
