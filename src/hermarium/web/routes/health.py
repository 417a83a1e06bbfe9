"""The one route that needs no token."""

from fastapi import APIRouter, Request

from hermarium.web.responses import Json

router = APIRouter()


@router.get("/health")
async def health(request: Request) -> Json:
    return Json({"status": "ok", "port": request.scope["server"][1]})
