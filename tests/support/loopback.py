"""A small HTTP server in this process, for the stand-ins to build on."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Answer(NamedTuple):
    body: bytes
    status: int = 200
    media_type: str = "application/json"


def json_answer(value, status=200):
    return Answer(json.dumps(value).encode(), status)


class LoopbackServer:
    """Serves `answer` on a free port while its `with` block lasts."""

    def answer(self, method, path, headers, body):
        """An `Answer`, or None to hang up without one."""
        raise NotImplementedError

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self.answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.answer(self.command, urlsplit(self.path).path, self.headers, body):
            with suppress(ConnectionError):  # The client may have given up.
                self.send_response(answer.status)
                self.send_header("Content-Type", answer.media_type)
                self.send_header("Content-Length", str(len(answer.body)))
                self.end_headers()
                self.wfile.write(answer.body)

    do_GET = do_POST

    def log_message(self, *_):
        pass
