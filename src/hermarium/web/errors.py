"""Failures as responses: a page for a browser, and JSON for a program."""

from fastapi.exception_handlers import http_exception_handler, request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from hermarium.errors import BadRequest, Forbidden, NotFound, TooLarge
from hermarium.redact import mask
from hermarium.sync import Busy
from hermarium.vault import VaultError
from hermarium.web.pages import render
from hermarium.web.responses import Json

_STATUS = {BadRequest: 400, Forbidden: 403, NotFound: 404, TooLarge: 413, VaultError: 503, Busy: 503}


def error_response(request: Request, status: int, message: str) -> Response:
    if wants_page(request):
        return render(request, "error.html", status=status, code=status, message=message)
    return Json({"error": message}, status)


def on_failure(request: Request, error: Exception) -> Response:
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 409)
    return error_response(request, status, mask(str(error)))


async def on_no_route(request: Request, error: HTTPException) -> Response:
    if wants_page(request) and error.status_code >= 400:
        return error_response(request, error.status_code, error.detail)
    return await http_exception_handler(request, error)


async def on_bad_parameter(request: Request, error: RequestValidationError) -> Response:
    if wants_page(request):
        wrong = {str(each["loc"][-1]): str(each.get("input") or "")[:80] for each in error.errors()}
        return render(request, "error.html", status=400, code=400, wrong=wrong)
    return await request_validation_exception_handler(request, error)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")
