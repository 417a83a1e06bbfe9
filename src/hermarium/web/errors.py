"""Failures as responses."""

from starlette.requests import Request
from starlette.responses import Response

from hermarium.errors import BadRequest, Forbidden, NotFound
from hermarium.redact import mask
from hermarium.vault import VaultError
from hermarium.web.responses import Json

_STATUS = {BadRequest: 400, Forbidden: 403, NotFound: 404, VaultError: 503}


def error_response(request: Request, status: int, message: str) -> Response:
    return Json({"error": message}, status)


def on_failure(request: Request, error: Exception) -> Response:
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 409)
    return error_response(request, status, mask(str(error)))
