"""JSON responses for records, and their description in OpenAPI."""

from typing import Any

import msgspec
from starlette.responses import Response

from hermarium.codec import dumps

COMPONENTS: dict[str, Any] = {}  # The schemas that routes have described, for the app to publish.


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content).encode()


def json_content(kind: Any) -> dict[str, Any]:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    COMPONENTS.update(components)
    return {"content": {"application/json": {"schema": schema}}}


def answers(kind: Any) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {200: json_content(kind)}
