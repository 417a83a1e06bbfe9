"""Headers for responses that are files."""

import re
from urllib.parse import quote

from hermarium.codec import plain

INERT = "default-src 'none'; sandbox; frame-ancestors 'self'"  # A content policy under which nothing runs.


def disposition(name: str, *, download: bool = True) -> str:
    """With the name in ASCII for old clients, and whole for the rest."""
    simple = re.sub(r"[^A-Za-z0-9._ ()-]", "_", name)
    whole = quote(plain(name), safe="")
    return f"{'attachment' if download else 'inline'}; filename=\"{simple}\"; filename*=UTF-8''{whole}"
