"""The optional fields of a chat request. Servers differ in which they take, so each one's refusals are remembered."""

import re
from pathlib import Path
from typing import Any

import msgspec

from hermarium import disk
from hermarium.codec import dumps, json_object, stable_id
from hermarium.settings import Llm

Fields = dict[str, Any]


class Options:
    """Each option has one or more forms. A refused form gives way to the next, and the last to nothing."""

    def __init__(self, settings: Llm, folder: Path | None) -> None:
        self._settings = settings
        self._path = folder and folder / "model-servers" / f"{stable_id(settings.base_url, settings.model)}.json"
        stored = json_object(self._path.read_bytes()) if self._path and self._path.exists() else {}
        self._learned = {name: count for name, count in stored.items() if isinstance(count, int)}
        self._refusals = dict(self._learned)

    def fields(self, kind: type) -> Fields:
        """For a reply of that kind. A null in `llm.extra_body` takes a field out."""
        chosen = {name: value for form in self._current(kind).values() for name, value in form.items()}
        return {name: value for name, value in (chosen | self._settings.extra_body).items() if value is not None}

    def give_way(self, kind: type, complaint: str) -> bool:
        """Changes the option that the complaint names first, or else the least needed. False if none is left."""
        extra = self._settings.extra_body
        current = {option: form for option, form in self._current(kind).items() if not form.keys() & extra.keys()}
        names = {name: option for option, form in current.items() for name in form}
        names |= {"json_schema": "format", "schema": "format"} if "format" in current else {}
        named = (names[word] for word in re.findall(r"\w+", complaint) if word in names)
        if (option := next(named, next(iter(current), None))) is None:
            return False
        self._refusals[option] = self._refusals.get(option, 0) + 1
        return True

    def settle(self, *, accepted: bool) -> None:
        """A request that failed in every form says nothing about the options."""
        if not accepted:
            self._refusals = dict(self._learned)
        elif self._refusals != self._learned:
            self._learned = dict(self._refusals)
            if self._path:
                disk.write_durably(self._path, dumps(self._learned).encode())

    def _current(self, kind: type) -> dict[str, Fields]:
        """Least needed first. The first three are the ways of llama.cpp, DeepSeek and Ollama to stop thinking."""
        limit = self._settings.max_tokens
        forms: dict[str, list[Fields]] = {
            "template": [{"chat_template_kwargs": {"enable_thinking": False}}],
            "thinking": [{"thinking": {"type": "disabled"}}],
            "effort": [{"reasoning_effort": "none"}, {"reasoning_effort": "low"}],
            "temperature": [{"temperature": 0}],
            "format": [{"response_format": _constraint(kind)}, {"response_format": {"type": "json_object"}}],
            "limit": [{"max_tokens": limit}, {"max_completion_tokens": limit}],
        }
        left = {option: each[self._refusals.get(option, 0) :] for option, each in forms.items()}
        return {option: each[0] for option, each in left.items() if each}


def _constraint(kind: type) -> Fields:
    _, definitions = msgspec.json.schema_components([kind])
    schema = definitions.pop(kind.__name__) | ({"$defs": definitions} if definitions else {})
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
