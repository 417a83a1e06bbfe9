"""A real PostgreSQL and an S3 server, on loopback.

TEST_POSTGRES_URL and TEST_S3_ENDPOINT name running ones to use instead, such as a pooler.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.commands import eventually

S3_KEYS = {"s3_access_key_id": "test-key", "s3_secret_access_key": "test-secret"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def postgres_programs():
    """The folder of PostgreSQL's server programs. Debian keeps them off the PATH, but `pg_config` knows where."""
    initdb = shutil.which("initdb")
    if not initdb and shutil.which("pg_config"):
        asked = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True, check=False)
        initdb = shutil.which("initdb", path=asked.stdout.strip())
    if not initdb:
        raise RuntimeError(
            "PostgreSQL's server is not installed: `initdb` is neither on the PATH nor in `pg_config --bindir`. "
            "Install it with `apt install postgresql`, or with `brew install postgresql@18` and add it to the PATH."
        )
    return Path(initdb).resolve().parent


class Postgres:
    def __init__(self, *options):
        self._options = options

    def __enter__(self):
        self._programs, self._user = postgres_programs(), {}
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            self._user = {"user": "nobody"}  # PostgreSQL refuses to run as root.
            shutil.chown(self._folder, "nobody")
        port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        settings = [f"port={port}", "listen_addresses='127.0.0.1'", "unix_socket_directories=''", *self._options]
        (self._folder / "data" / "postgresql.auto.conf").write_text("\n".join(settings), encoding="utf-8")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self._folder / "log")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._folder / "data", *arguments]
        subprocess.run(command, check=True, cwd=self._folder, stdout=subprocess.DEVNULL, **self._user)


@contextmanager
def postgres_server():
    if url := os.environ.get("TEST_POSTGRES_URL"):
        yield url
    else:
        with Postgres("fsync=off") as server:
            yield server.url


def new_database(server_url):
    import psycopg  # Slow, and most tests need no server.

    name = f"vault_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"


@contextmanager
def s3_server():
    if endpoint := os.environ.get("TEST_S3_ENDPOINT"):
        yield endpoint
        return
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def new_bucket(endpoint):
    """The `vault` settings that name it."""
    import boto3

    name = f"blobs-{uuid.uuid4().hex}"
    session = boto3.Session(*S3_KEYS.values(), region_name="us-east-1")
    session.client("s3", endpoint_url=endpoint).create_bucket(Bucket=name)
    return {"blobs": f"s3://{name}/some/prefix", "s3_endpoint": endpoint, **S3_KEYS}
