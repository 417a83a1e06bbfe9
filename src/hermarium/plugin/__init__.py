"""The capture plugin. `hermarium capture install` copies this folder into a profile, where Hermes runs it.

It uses the standard library and Hermes' own modules, and nothing else of Hermarium.
"""

from typing import Any


def register(context: Any) -> None:
    from .calls import CallRecorder
    from .chats import ChatRecorder
    from .host import contained, known_hooks, spool_of

    calls = CallRecorder()
    chats = ChatRecorder(calls.replies)
    hooks = {
        "post_api_request": calls.answered,
        "api_request_error": calls.failed,
        "pre_auxiliary_call": calls.auxiliary_asked,
        "post_auxiliary_call": calls.auxiliary_answered,
        "pre_gateway_dispatch": chats.dispatching,
    }

    @contained
    def attach() -> None:
        for name in known_hooks() & hooks.keys():
            context.register_hook(name, hooks[name])
        # The hook that precedes a request cuts it short. Only middleware sees it whole.
        context.register_middleware("llm_execution", calls.execute)
        if spool := spool_of():
            spool.note_loaded()

    attach()
    chats.watch_new_adapters()
