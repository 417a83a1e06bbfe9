"""Assembles the app."""

import pkgutil
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.responses import Response

from hermarium.errors import HermariumError
from hermarium.sync import last_synced
from hermarium.sync.follow import Follower
from hermarium.vault import Vault
from hermarium.web import routes
from hermarium.web.errors import on_bad_parameter, on_failure, on_no_route
from hermarium.web.guard import Guard
from hermarium.web.responses import COMPONENTS
from hermarium.web.sign_in import SignIn


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        components = description.setdefault("components", {})
        components.setdefault("schemas", {}).update(COMPONENTS)
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        return description


class _Assets(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"  # Kept, but checked, so that an upgrade shows at once.
        return response


def create_app(vault: Vault, follower: Follower | None = None) -> FastAPI:
    # FastAPI's own pages of docs load scripts from a CDN.
    app = _App(title="Hermarium", version=version("hermarium"), docs_url=None, redoc_url=None)
    app.state.vault, app.state.follower = vault, follower
    app.state.started_at, app.state.synced_before = time.time(), last_synced(vault)  # Before following moves it.
    for module in pkgutil.iter_modules(routes.__path__):
        app.include_router(import_module(f"{routes.__name__}.{module.name}").router)
    app.mount("/static", _Assets(directory=Path(__file__).with_name("static")))
    app.add_exception_handler(HermariumError, on_failure)
    app.exception_handler(HTTPException)(on_no_route)
    app.exception_handler(RequestValidationError)(on_bad_parameter)
    app.state.sign_in = SignIn(vault)
    app.add_middleware(Guard, vault=vault, sign_in=app.state.sign_in)
    return app
