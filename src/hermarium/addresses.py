"""Which servers a credential may be sent to."""

import ipaddress
from urllib.parse import urlsplit

from hermarium.errors import BadRequest, HermariumError


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def server_address(url: str) -> str:
    """The URL without its closing slash, if nobody on the way could read what is sent to it."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.username or parts.query:
        raise BadRequest("The server's address must look like https://host:port, with no token or password in it.")
    if parts.scheme == "http" and not is_loopback(url):
        raise HermariumError(
            f"A credential is never sent over plain HTTP to {parts.hostname}. Use HTTPS or an SSH tunnel."
        )
    return parts._replace(path=parts.path.rstrip("/"), fragment="").geturl()
