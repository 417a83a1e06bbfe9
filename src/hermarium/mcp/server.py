"""Serves the tools. What a call needs is loaded with the first call, so that the tool list comes at once."""

import itertools
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from hermarium.bridge.access import Access
from hermarium.codec import dumps, harmless
from hermarium.errors import HermariumError
from hermarium.mcp import tools
lazy from hermarium.bridge.reading import Excerpt
lazy from hermarium.bridge.service import BridgeService

Context = ServerRequestContext[Any]

_PROGRESS_EVERY = 2
_LONGEST_ERROR = 1000
_BUG = "Hermarium failed unexpectedly. The user can find the cause in this server's log, or run `hermarium doctor`."


class _Handlers:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._services: dict[str, BridgeService] = {}

    async def list_tools(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        offered = tools.offered(self._access.may_send(_client_of(context)))
        return types.ListToolsResult(tools=[tools.definition(tool) for tool in offered])

    async def call_tool(self, context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        client = _client_of(context)
        service = self._service(client)
        try:
            arguments = tools.parse(call.name, call.arguments or {}, self._access.may_send(client))
            return await _answer(context, service, arguments)
        except MCPError:
            raise
        except HermariumError as error:
            return _result(service.masker().text(str(error), _LONGEST_ERROR), is_error=True)
        except Exception:
            print(service.masker().whole(traceback.format_exc()), file=sys.stderr)
            return _result(_BUG, is_error=True)

    def _service(self, client: str) -> BridgeService:
        if client not in self._services:
            self._services[client] = BridgeService(self._access, client)
        return self._services[client]


async def _answer(context: Context, service: BridgeService, given: tools.Arguments) -> types.CallToolResult:
    match given:
        case tools.Send():
            conversation, request_id = given.conversation.strip() or None, given.request_id.strip() or None
            cancelled = threading.Event()
            send = partial(
                service.send, given.text, conversation, given.wait_seconds, request_id, given.goal, cancelled
            )
            try:
                outcome = await _with_progress(context, send)
            except anyio.get_cancelled_exc_class():
                cancelled.set()
                raise
            service.confirm(outcome)  # Never reached if the client has given up, so that its retry gets this reply.
            return _result(dumps(outcome), structured_content=msgspec.to_builtins(outcome))
        case tools.Read():
            excerpt = Excerpt(given.around, given.before, given.after, given.document, given.offset)
            work = partial(service.read, given.conversation.strip() or None, given.last, excerpt)
        case tools.Search():
            work = partial(
                service.search, given.query, given.bot.strip() or None, given.day("since"), given.day("until")
            )
        case _:
            work = partial(service.conversations)
    return _result(await _with_progress(context, work))


async def _with_progress[T](context: Context, work: Callable[[], T]) -> T:
    async def report() -> None:
        for seconds in itertools.count(_PROGRESS_EVERY, _PROGRESS_EVERY):
            await anyio.sleep(_PROGRESS_EVERY)
            await context.session.report_progress(seconds, message="Waiting for Hermes")

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(report)
            result = await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    return result


def _client_of(context: Context) -> str:
    parameters = context.session.client_params
    return parameters.client_info.name if parameters else "agent"


def _result(text: str, **fields: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=harmless(text))], **fields)


def serve(access: Access) -> None:
    handlers = _Handlers(access)
    server = Server(
        "hermarium",
        version=version("hermarium"),
        instructions=tools.INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
