"""The official MCP client, over stdio, for tests that are not asynchronous."""

import os
import sys
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types


class Agent:
    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def tools(self):
        return self._portal.call(self.client.list_tools).tools

    def begin(self, tool, progress=None, **arguments):
        """A future of the result. Cancelling it cancels the call, as a client does when it gives up."""
        call = partial(self.client.call_tool, f"hermes_{tool}", arguments, progress_callback=progress)
        return self._portal.start_task_soon(call)

    def text(self, tool, failed=False, **arguments):
        result = self.begin(tool, **arguments).result()
        assert result.is_error == failed, result.content[0].text
        return result.content[0].text

    def error(self, tool, **arguments):
        return self.text(tool, failed=True, **arguments)

    def send(self, text=None, **arguments):
        result = self.begin("send", text=text, **arguments).result()
        assert not result.is_error, result.content[0].text
        return result.structured_content


@contextmanager
def agent_of(hermarium, *options, client="test-agent", cwd=None, mode="legacy", command=None, **variables):
    """A new `hermarium mcp` process on that data folder. `mode` is the client's protocol era."""
    program, *arguments = command or [sys.executable, "-m", "hermarium", "mcp", *options]
    environment = os.environ | hermarium.variables | variables
    server = StdioServerParameters(command=program, args=arguments, env=environment, cwd=cwd)
    named = types.Implementation(name=client, version="1")
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, client_info=named, mode=mode)) as connected,
    ):
        yield Agent(portal, connected)
