"""Runs the app, with sync following the sources beside it."""

import socket

from hermarium.errors import HermariumError
from hermarium.sync.follow import Follower
from hermarium.vault import Vault


def listen(host: str, port: int) -> socket.socket:
    """Connections wait here while the app loads, so the link works as soon as it is printed."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HermariumError(f"Can't listen on {host}:{port}: {error.strerror}. Try another --port.") from None


def run(vault: Vault, listener: socket.socket) -> None:
    import uvicorn

    from hermarium.web.app import create_app

    follower = Follower(vault)
    app = create_app(vault, follower)
    follower.start()
    # No access log: it would keep sign-in links and searches.
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=1)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        follower.stop()
