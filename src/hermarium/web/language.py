"""The reader's language and formats, from the browser's preferences."""

import gettext
import io
from contextvars import ContextVar
from datetime import UTC, tzinfo
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
lazy from babel.messages import mofile, pofile

LOCALES = Path(__file__).with_name("locales")  # A folder for each language, and in it a catalogue for each feature.
_SOURCE_LANGUAGE = "en"


class Reader(NamedTuple):
    language: str
    locale: Locale
    zone: tzinfo


# Set while a template renders, so that macros and filters need no argument for it.
reader: ContextVar[Reader] = ContextVar("reader")


@lru_cache(maxsize=64)
def reader_of(accept_language: str, zone: tzinfo = UTC) -> Reader:
    """Dates and numbers follow the first choice, even where the interface doesn't speak it."""
    wanted = list(filter(None, (_locale(choice.partition(";")[0].strip()) for choice in accept_language.split(","))))
    spoken = {_SOURCE_LANGUAGE, *(folder.name for folder in LOCALES.iterdir())}
    language = next((locale.language for locale in wanted if locale.language in spoken), _SOURCE_LANGUAGE)
    return Reader(language, wanted[0] if wanted else Locale(_SOURCE_LANGUAGE), zone)


def _locale(tag: str) -> Locale | None:
    for candidate in (tag, tag.partition("-")[0]):
        try:
            return Locale.parse(candidate, sep="-")
        except ValueError, UnknownLocaleError:
            continue
    return None


@cache
def translations(language: str) -> gettext.NullTranslations:
    merged = gettext.NullTranslations()
    for path in sorted((LOCALES / language).glob("*.po")):
        compiled = io.BytesIO()
        mofile.write_mo(compiled, pofile.read_po(io.BytesIO(path.read_bytes()), locale=language))
        merged.add_fallback(gettext.GNUTranslations(io.BytesIO(compiled.getvalue())))
    return merged


def translate(message: str) -> str:
    return translations(reader.get().language).gettext(message)


def translate_counted(singular: str, plural: str, count: int) -> str:
    return translations(reader.get().language).ngettext(singular, plural, count)
