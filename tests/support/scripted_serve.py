"""A `hermes serve` that loses races and fails on cue. A test holds its answers against those of the real one.

    with ScriptedServe() as server:
        server.script = async_function_of_a_turn

A script gets the `Runtime` and the text, and returns the reply, or None to fail.
"""

import asyncio
import itertools
import socket
import threading
import time
from contextlib import suppress

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, WebSocket, WebSocketDisconnect

from tests.support.commands import eventually

TOKEN = "a-plain-looking-credential"
_PARAMETERS = {
    "client.capabilities": {"server_requests"},
    "session.create": {"title", "source", "profile"},
    "session.resume": {"session_id", "profile"},
    "session.active_list": set(),
    "session.events.since": {"session_id", "last_seen"},
    "prompt.submit": {"session_id", "text", "queued"},
}


class Refusal(Exception):
    pass


class Gate:
    """Stops a script until the test opens it."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    async def wait(self):
        self.reached.set()
        while not self.opened.is_set():
            await asyncio.sleep(0.01)


class Runtime:
    """A conversation. Every attached client gets its events."""

    def __init__(self, server, id, **record):
        self.server, self.id, self.record = server, id, {"id": id, "source": "cli", "started_at": time.time()} | record
        self.rows, self.clients, self.turns = [], set(), []
        self.owned_elsewhere = False

    @property
    def running(self):
        return any(not turn.done() for turn in self.turns)

    def store(self, role, content, **fields):
        row = {"id": next(self.server.numbers), "role": role, "content": content, "timestamp": time.time()} | fields
        self.rows.append(row)
        return row

    def call(self, name, arguments):
        call = {"id": f"call_{next(self.server.numbers)}", "function": {"name": name, "arguments": arguments}}
        self.store("assistant", "", tool_calls=[call], finish_reason="tool_calls")
        return call["id"]

    async def tell(self, **frame):
        for client in list(self.clients):
            with suppress(RuntimeError, WebSocketDisconnect):
                await client.send_json({"jsonrpc": "2.0"} | frame)

    async def event(self, type, **payload):
        await self.tell(method="event", params={"type": type, "session_id": f"live-{self.id}", "payload": payload})

    def submit(self, text):
        before = self.turns[-1] if self.running else None
        self.turns.append(asyncio.create_task(self._turn(text, self.store("user", text), before)))
        return {"status": "queued" if before else "streaming"}

    async def _turn(self, text, row, before):
        if before:
            await before
            await self.server.between_turns()
            self.rows.remove(row)
            self.store("user", text)
        if reply := await self.server.script(self, text):
            self.store("assistant", reply, finish_reason="stop")
        await self.event("message.complete", text=reply, status="complete" if reply else "error")


class ScriptedServe:
    """`calls` holds each frame that a client sent."""

    def __init__(self):
        self.sessions, self.calls, self.sockets = {}, [], set()
        self.numbers = itertools.count(1)
        self.status = {"version": "unknown", "auth_required": False, "gateway_busy": False}
        self.before_submit = lambda runtime: None

    async def script(self, runtime, text):
        return f"You said: {text.rpartition(chr(10))[2]}"

    async def between_turns(self):
        pass

    def add(self, id=None, **record):
        id = id or f"20261014_{next(self.numbers):06}"
        self.sessions[id] = Runtime(self, id, **record)
        return self.sessions[id]

    def methods(self, name):
        return [call for call in self.calls if call.get("method") == name]

    def drop_sockets(self):
        for client in list(self.sockets):
            asyncio.run_coroutine_threadsafe(client.close(4000), self._loop).result()

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(self._app(), log_config=None, timeout_graceful_shutdown=1))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()

    def _app(self):
        def signed_in(request: Request, profile: str = "default"):
            if request.headers.get("authorization") != f"Bearer {TOKEN}":
                raise HTTPException(401)
            if profile != "default":
                raise HTTPException(404)

        def found(id: str, _=Depends(signed_in)):
            if id not in self.sessions:
                raise HTTPException(404)
            return self.sessions[id]

        app = FastAPI()
        app.get("/api/status")(lambda: self.status)
        app.websocket("/api/ws")(self._attend)

        @app.get("/api/sessions", dependencies=[Depends(signed_in)])
        def listed(limit: int = 20, source: str = ""):
            if limit > 100:
                raise HTTPException(422)
            records = [each.record for each in self.sessions.values() if source in ("", each.record["source"])]
            return {"sessions": records[::-1][:limit]}

        @app.get("/api/sessions/{id}")
        def record(runtime=Depends(found)):
            return runtime.record

        @app.get("/api/sessions/{id}/messages")
        def messages(runtime=Depends(found), limit: int = 0, offset: int = 0):
            runtime = self.sessions[runtime.record.get("continued_in", runtime.id)]
            rows = runtime.rows[offset : offset + min(limit, 500)] if limit else runtime.rows[-500:]
            return {"session_id": runtime.id, "messages": rows}

        return app

    async def _attend(self, client: WebSocket, token: str = ""):
        if token != TOKEN:
            return await client.close()
        self._loop = asyncio.get_running_loop()
        await client.accept()
        self.sockets.add(client)
        with suppress(RuntimeError, WebSocketDisconnect):
            await client.send_json({"method": "event", "params": {"type": "gateway.ready"}})
            async for call in client.iter_json():
                self.calls.append(call)
                try:
                    answer = {"result": self._answer(client, call.get("method"), call.get("params", {}))}
                except Refusal as refusal:
                    answer = {"error": {"code": refusal.args[0], "message": f"Traceback: raw words with {TOKEN}"}}
                await client.send_json({"jsonrpc": "2.0", "id": call["id"]} | answer)
        return self.sockets.discard(client)

    def _answer(self, client, method, given):
        if method not in _PARAMETERS:
            raise Refusal(-32601)
        if given.keys() - _PARAMETERS[method]:
            raise Refusal(4000)
        runtime = self.sessions.get(given.get("session_id", "").removeprefix("live-"))
        match method:
            case "client.capabilities":
                return {"server_requests": ["approval", "clarify"]}
            case "session.active_list":
                busy = [id for id, each in self.sessions.items() if each.running]
                return {"sessions": [{"id": f"live-{id}", "session_key": id, "status": "working"} for id in busy]}
            case "session.events.since":
                return {"open_requests": []}
            case "prompt.submit":
                self.before_submit(runtime)
                return runtime.submit(given["text"])
            case "session.create":
                runtime = self.add(title=given["title"], source=given["source"])
        if runtime.owned_elsewhere:
            raise Refusal(4090)
        runtime.clients.add(client)
        return {"session_id": f"live-{runtime.id}", "stored_session_id": runtime.id, "running": runtime.running}
