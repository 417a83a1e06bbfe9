"""History as JSON Lines, one conversation a line, in the chat format that datasets use."""

from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any

from hermarium.codec import dumps, harmless_json
from hermarium.history.export import Selection
from hermarium.model import Message
from hermarium.vault import View
from hermarium.vault.queries import records
from hermarium.vault.queries.kept import sessions_of_messages
from hermarium.vault.queries.sessions import conversations_among, recent_sessions


def write_jsonl(view: View, selection: Selection, target: IO[bytes]) -> None:
    """Notices and undone turns stay out, since nobody said the one and the other was taken back."""
    ids, by_session = (
        [row_id for day in selection.messages.values() for row_id in day],
        defaultdict[int, list[int]](list),
    )
    for row_id, session_id in sessions_of_messages(view, ids):
        by_session[session_id].append(row_id)
    sessions = recent_sessions(view, bot_id=selection.bot.row_id, background=True)
    for chain in sorted(conversations_among(sessions), key=lambda chain: chain[0].started_at):
        messages = records.messages_with_ids(view, [row_id for each in chain for row_id in by_session[each.row_id]])
        if turns := [turn for message in messages if message.state == "kept" for turn in _turns(message)]:
            line = {"id": chain[0].id, "title": chain[0].title, "channel": chain[0].channel, "messages": turns}
            target.write(f"{harmless_json(dumps(line))}\n".encode())


def _turns(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "human":
        yield {"role": "user", "content": message.text}
    elif message.role == "bot":
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
        yield {"role": "assistant", "content": message.text} | ({"tool_calls": calls} if calls else {})
        for call in message.tool_calls:
            yield {"role": "tool", "tool_call_id": call.id, "content": call.result or ""}
