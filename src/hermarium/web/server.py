"""Runs the app, with sync following the sources beside it."""

import socket

lazy import uvicorn

from hermarium.errors import HermariumError
from hermarium.sync.enrichment.background import Enricher
from hermarium.sync.follow import Follower
from hermarium.vault import Vault
lazy from hermarium.remote.follow import push_in_background
lazy from hermarium.watch.notifier import Notifier
lazy from hermarium.web.app import create_app

_REMEDY = "Try another --port. If the service is running there, `hermarium service status` prints its link."


def listen(host: str, port: int) -> socket.socket:
    """Connections wait here while the app loads, so the link works as soon as it is printed."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HermariumError(f"Can't listen on {host}:{port}: {error.strerror}. {_REMEDY}") from None
    # Connections inherit it. Without it each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(vault: Vault, listener: socket.socket) -> None:
    follower = Follower(vault)
    app = create_app(vault, follower)
    notifier = Notifier(vault, follower)
    enricher = Enricher(vault, importing=lambda: follower.progress is not None)
    for worker in (follower, notifier, enricher):
        worker.start()
    if vault.settings.push.url:
        push_in_background(vault)
    # No access log: it would keep sign-in links and searches.
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=1)
    try:
        uvicorn.Server(config).run([listener])
    finally:
        notifier.stop()
        enricher.stop()
        follower.stop()
