"""Blobs in an S3 bucket, such as Supabase Storage."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from hermarium.errors import HermariumError, VaultError
from hermarium.settings import VaultSettings
from hermarium.vault.storage.blobs import PIECE, Blobs


class S3Blobs(Blobs):
    def __init__(self, settings: VaultSettings, drafts: Path) -> None:
        super().__init__(drafts)
        bucket, _, prefix = (settings.blobs or "").removeprefix("s3://").partition("/")
        endpoint = settings.s3_endpoint or os.environ.get("AWS_ENDPOINT_URL")
        region = settings.s3_region or os.environ.get("AWS_REGION") or "us-east-1"
        key = settings.s3_access_key_id or os.environ.get("AWS_ACCESS_KEY_ID")
        secret = settings.s3_secret_access_key or os.environ.get("AWS_SECRET_ACCESS_KEY")
        if not (key and secret):  # Without them the client would go asking a cloud's metadata service.
            raise HermariumError("`vault.blobs` needs `vault.s3_access_key_id` and `vault.s3_secret_access_key`.")
        endpoint = endpoint or f"https://s3.{region}.amazonaws.com"
        self._store = S3Store(
            bucket,
            prefix=prefix.strip("/") or None,
            config={"endpoint": endpoint, "region": region, "access_key_id": key, "secret_access_key": secret},
            client_options={"allow_http": endpoint.startswith("http:"), "timeout": "10m"},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
        )

    def _keep(self, draft: Path, sha256: str) -> None:
        with _reporting_failures():  # Even over a blob that is there, which may be damaged.
            self._store.put(self.key(sha256), draft, max_concurrency=2)

    def _read(self, sha256: str, start: int, end: int) -> Iterator[bytes]:
        with _reporting_failures():
            yield from map(bytes, self._store.get(self.key(sha256), options={"range": (start, end)}).stream(PIECE))

    def size(self, sha256: str) -> int | None:
        with _reporting_failures():
            try:
                return self._store.head(self.key(sha256))["size"]
            except FileNotFoundError:
                return None

    def hashes(self) -> set[str]:
        with _reporting_failures():
            return {each["path"].rpartition("/")[2] for page in self._store.list() for each in page}

    def delete(self, sha256: str) -> None:
        with _reporting_failures():
            self._store.delete(self.key(sha256))


@contextmanager
def _reporting_failures() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise VaultError(f"The S3 bucket failed: {str(error).splitlines()[0]}") from error
