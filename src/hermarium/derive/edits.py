"""Makes one reading of a row that its harness has edited in place, so that no version's words are lost."""

from collections.abc import Sequence

from hermarium.derive.ids import beside
from hermarium.harnesses.parsing import ParsedMessage, ParsedRow

_CARRIED_OVER = ("sender", "reply_to", "recall", "context", "reasoning", "finish_reason", "usage")


def with_earlier_versions(versions: Sequence[tuple[int, ParsedRow]]) -> tuple[ParsedRow, list[ParsedMessage]]:
    """The last version with what it dropped, and the earlier messages that none of its own goes on from.

    Each version comes with its digest. "Half a" and then "Half a reply" are one message. "First wording" and then
    "Other wording" are two, of which the first is gone.
    """
    *earlier, (_, latest) = versions
    replaced: list[ParsedMessage] = []
    for digest, version in reversed(earlier):
        # The longest result of a call is the fullest, since a harness shortens old output.
        by_length = sorted((*latest.results, *version.results), key=lambda result: len(result.text))
        fullest = {result.call_id: result for result in by_length}
        latest.results = list(({result.call_id: result for result in latest.results} | fullest).values())
        for old in reversed(version.says):
            if heir := next((said for said in (*latest.says, *replaced) if _goes_on_from(said, old)), None):
                _carry_over(old, heir)
            elif old.message.text and not latest.extends:
                old.message.id = beside(old.message.id, digest)
                replaced.insert(0, old)
    return latest, replaced


def _goes_on_from(new: ParsedMessage, old: ParsedMessage) -> bool:
    same_words = old.identity is not None and old.identity == new.identity
    return new.message.role == old.message.role and (same_words or new.message.text.startswith(old.message.text))


def _carry_over(old: ParsedMessage, new: ParsedMessage) -> None:
    for name in _CARRIED_OVER:
        setattr(new.message, name, getattr(new.message, name) or getattr(old.message, name))
    answered = {call.id: call for call in old.message.tool_calls if call.result is not None}
    new.message.tool_calls = [answered.get(call.id, call) for call in new.message.tool_calls] or old.message.tool_calls
    new.attachments = new.attachments or old.attachments
