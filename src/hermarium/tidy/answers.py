"""Keeps what the model concluded, by what it was shown, so that an apply does what its dry run showed."""

from collections.abc import Callable, Collection, Sequence
from hashlib import sha256
from pathlib import Path

import msgspec

from hermarium import disk
from hermarium.codec import dumps, json_object
from hermarium.tidy import places
from hermarium.vault import Vault


def recall[T](vault: Vault, question: object, kind: type[T]) -> T | None:
    try:
        return msgspec.convert(json_object(_path(vault, question).read_bytes()).get("answer"), kind)
    except FileNotFoundError, msgspec.ValidationError:
        return None


def remembered[T](vault: Vault, question: object, about: Sequence[str], kind: type[T], ask: Callable[[], T]) -> T:
    """`about` names the sessions that the answer draws on."""
    answer = recall(vault, question, kind)
    if answer is None:
        answer = ask()
        disk.write_durably(_path(vault, question), dumps({"about": about, "answer": answer}).encode())
    return answer


def forget(vault: Vault, sessions: Collection[str]) -> None:
    for path in places.answers(vault).glob("*.json"):
        if any(session in sessions for session in json_object(path.read_bytes()).get("about", ())):
            path.unlink()


def _path(vault: Vault, question: object) -> Path:
    llm = vault.settings.llm
    return places.answers(vault) / f"{sha256(dumps([llm.base_url, llm.model, question]).encode()).hexdigest()}.json"
