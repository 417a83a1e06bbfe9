"""A proxy on loopback that ends TLS and passes the bytes on, as one in front of the server would."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import trustme

from tests.support.servers import free_port


@contextmanager
def tls_proxy():
    """Gives its `url`, the `upstream` port that it passes to, and a context that will `trust` it."""
    authority, upstream = trustme.CA(), free_port()
    serving, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(trust)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                serving.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", upstream)) as inner,
            ):
                while data := (source := select.select([outer, inner], [], [])[0][0]).recv(1 << 16):
                    (inner if source is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(url=f"https://127.0.0.1:{server.server_address[1]}", upstream=upstream, trust=trust)
        server.shutdown()
