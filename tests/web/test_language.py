import re
from pathlib import Path

from babel.messages import pofile
from babel.messages.extract import DEFAULT_KEYWORDS, extract_from_dir

import hermarium.web
from hermarium.web.language import LOCALES

HTML = {"Accept": "text/html"}


def _forms(message):
    return message if isinstance(message, tuple) else (message,)


def _portuguese():
    catalogues = [pofile.read_po(path.read_bytes().splitlines()) for path in (LOCALES / "pt").glob("*.po")]
    return [message for catalogue in catalogues for message in catalogue if message.id]


def test_every_string_of_the_interface_is_translated():
    found = extract_from_dir(
        Path(hermarium.web.__file__).parent,
        [("**.html", "jinja2.ext:babel_extract"), ("**.py", "python")],
        {"**.html": {"trimmed": "true", "newstyle_gettext": "true", "silent": "false"}},
        DEFAULT_KEYWORDS | {"translate": None},
    )
    used = {_forms(message)[0] for _, _, message, *_ in found}
    translated = {_forms(message.id)[0] for message in _portuguese() if all(_forms(message.string))}
    assert "Bots" in used
    assert sorted(used - translated) == []


def test_translations_name_only_the_values_that_their_source_has():
    for message in _portuguese():
        source, translation = (set(re.findall(r"%\(\w+\)s", str(each))) for each in (message.id, message.string))
        assert translation <= source, message.id


def test_the_first_language_that_the_interface_speaks_is_used(hermarium):
    with hermarium.app() as client:
        for preferred, heading in {"pt-BR": "Não há nada", "xx,de;q=0.9,pt": "Não há nada", "*,../": "Nothing"}.items():
            assert f"<h1>{heading}" in client.get("/nowhere", headers=HTML | {"Accept-Language": preferred}).text
