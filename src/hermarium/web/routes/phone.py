"""Signs a phone in by a QR code."""

import ipaddress
import socket

from fastapi import APIRouter
from starlette.responses import Response
lazy import psutil
lazy import segno

from hermarium.ops.sign_in import CODE_MINUTES
from hermarium.web.context import Caller
from hermarium.web.pages import render

router = APIRouter(include_in_schema=False)

_EVERYWHERE = ("0.0.0.0", "::")


@router.get("/phone")
def phone(caller: Caller) -> Response:
    code = caller.request.app.state.sign_in.codes.issue(caller.request.state.identity)
    codes = {
        address: segno.make_qr(f"{address}/?code={code}").svg_data_uri(scale=6, light="white")
        for address in _addresses(caller)
    }
    return render(caller.request, "history/phone.html", codes=codes, minutes=CODE_MINUTES)


def _addresses(caller: Caller) -> list[str]:
    """Where another device could reach this server."""
    settings, url = caller.vault.settings, caller.request.url
    if settings.public_url:
        return [settings.public_url.rstrip("/")]
    if not _is_local(url.hostname or ""):
        return [f"{url.scheme}://{url.netloc}"]
    hosts = _own_addresses() if settings.host in _EVERYWHERE else [settings.host]
    return [f"http://{f'[{host}]' if ':' in host else host}:{settings.port}" for host in hosts if not _is_local(host)]


def _own_addresses() -> list[str]:
    links = [address for addresses in psutil.net_if_addrs().values() for address in addresses]
    return [each.address for each in links if each.family == socket.AF_INET]


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_link_local or address.is_unspecified
