"""Stands in for the Hermes process around the installed capture plugin, where real Hermes would be too slow or tame."""

import asyncio
import importlib.util
import itertools
import json
import sys
import uuid
from contextvars import ContextVar
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

from hermarium.settings.loading import read_yaml

HOOKS = {"post_api_request", "api_request_error", "pre_gateway_dispatch", "pre_auxiliary_call", "post_auxiliary_call"}


class MockHost:
    """Loads the plugin from the profile at `home`. `profile` holds the home that callbacks run for."""

    def __init__(self, home):
        self.home, self.profile = home, ContextVar("profile", default=home)
        self.hooks = {}
        self.gateway = Gateway(self)
        constants = SimpleNamespace(
            get_hermes_home=self.profile.get,
            set_hermes_home_override=self.profile.set,
            reset_hermes_home_override=self.profile.reset,
        )
        self._modules = {
            "hermes_constants": constants,
            "gateway.platforms.base": SimpleNamespace(BasePlatformAdapter=type(self.gateway.adapter)),
            "gateway.run": SimpleNamespace(_gateway_runner_ref=lambda: self.gateway),
            "hermes_cli.plugins": SimpleNamespace(VALID_HOOKS=HOOKS),
            "hermes_cli.config": SimpleNamespace(read_raw_config=lambda: read_yaml(self.profile.get() / "config.yaml")),
        }

    def __enter__(self):
        spec = importlib.util.spec_from_file_location("hosted", self.home / "plugins/hermarium-capture/__init__.py")
        plugin = importlib.util.module_from_spec(spec)
        sys.modules.update(self._modules, hosted=plugin)
        spec.loader.exec_module(plugin)
        plugin.register(SimpleNamespace(register_hook=self.hooks.setdefault, register_middleware=self.hooks.setdefault))
        self.gateway.adapter.set_message_handler(self.gateway.receive)
        return self

    def __exit__(self, *_):
        for name in [name for name in sys.modules if name in self._modules or name.partition(".")[0] == "hosted"]:
            del sys.modules[name]

    def at(self, moment):
        """A block in which the plugin's clock says this."""
        return mock.patch("time.time", lambda: moment)

    def call(self, session, request, reply="", tools=(), usage=None, error=None, turn="turn", **context):
        """One attempt. Each of `tools` is an id, a name and arguments."""
        context = {"api_request_id": uuid.uuid4().hex, "api_mode": "chat_completions"} | context
        context |= {"session_id": session, "turn_id": turn, "model": request.get("model"), "platform": "cli"}
        response = object()
        assert self.hooks["llm_execution"](request=request, next_call=lambda _: response, **context) is response
        if error:
            self.hooks["api_request_error"](error={"type": "APIError", "message": error}, status_code=500, **context)
            return
        calls = [SimpleNamespace(id=id, name=name, arguments=json.dumps(given)) for id, name, given in tools]
        self.hooks["post_api_request"](
            assistant_message=SimpleNamespace(content=reply, tool_calls=calls),
            finish_reason="tool_calls" if tools else "stop",
            usage=usage and {f"{name}_tokens": count for name, count in usage.items()},
            **context,
        )


class Gateway:
    """With one Telegram adapter. Only user 42 is accepted, and `session` is the one that the chat is in."""

    def __init__(self, host):
        self._host, self.config, self.session = host, None, None
        self.adapter = type("Adapter", (Adapter,), {})()  # The plugin patches the class, so each host has its own.
        self.session_store = SimpleNamespace(peek_session_id=lambda _: self.session)

    def _adapter_for_source(self, source):
        return self.adapter

    def _is_user_authorized(self, source):
        return source.chat_id == "42"

    def _session_key_for_source(self, source):
        return source.chat_id

    def receive(self, at, text, *files, chat="42"):
        source = SimpleNamespace(chat_id=chat, chat_name="Ada", chat_type="dm", thread_id=None, user_name="Ada")
        stamp, paths = datetime.fromtimestamp(int(at), UTC), list(map(str, files))
        event = SimpleNamespace(
            text=text, source=source, message_id=next(Adapter.ids), timestamp=stamp, media_urls=paths
        )
        with self._host.at(at):
            asyncio.run(self.adapter.handle_message(event))
            assert self._host.hooks["pre_gateway_dispatch"](event=event, gateway=self) is None

    def deliver(self, at, method, *arguments, chat="42"):
        with self._host.at(at):
            return asyncio.run(getattr(self.adapter, method)(chat, *map(str, arguments))).message_id


class Adapter:
    platform, ids = SimpleNamespace(value="telegram"), itertools.count(1)

    def set_message_handler(self, handler):
        pass

    async def handle_message(self, event):
        pass

    async def send(self, chat_id, content):
        return SimpleNamespace(success=True, message_id=next(self.ids))

    async def edit_message(self, chat_id, message_id, content):
        return SimpleNamespace(success=True, message_id=message_id)

    async def send_document(self, chat_id, file_path):
        return SimpleNamespace(success=True, message_id=next(self.ids))
