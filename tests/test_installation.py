"""The package works outside the checkout, with only what it declares."""

import json
import os
import subprocess
from pathlib import Path

import httpx2
import pytest

from tests.support.commands import bearer
from tests.support.homes import a_bit_of_everything
from tests.support.mock_host import MockHost

CHECKOUT = Path(__file__).parents[1]
REAL_ENVIRONMENT = dict(os.environ)  # Before a test swaps HOME: uv needs its own configuration.


def uv(*arguments):
    subprocess.run([REAL_ENVIRONMENT.get("UV", "uv"), "--quiet", *arguments], env=REAL_ENVIRONMENT, check=True)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_syncs_a_home_and_serves_it(hermes, tmp_path, origin):
    session = a_bit_of_everything(hermes)
    if origin == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    package = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{CHECKOUT.as_uri()}"
    uv("venv", "--no-project", "--python", ">=3.15", tmp_path / "installed")
    uv("pip", "install", "--python", tmp_path / "installed", "--constraint", CHECKOUT / "constraints.txt", package)
    command = next((tmp_path / "installed").glob("*/hermarium*"))
    assert json.loads(subprocess.check_output([command, "sync", "--json"], cwd=tmp_path))["sessions"] == 3
    subprocess.run([command, "capture", "install"], cwd=tmp_path, check=True)
    with MockHost(hermes.home) as host:
        host.gateway.receive(hermes.now, "Captured by the installed plugin")
    assert json.loads(subprocess.check_output([command, "search", "installed plugin", "--json"], cwd=tmp_path))
    arguments = [command, "serve", "--no-browser", "--port", "0", "--json"]
    with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"].partition("/?")[0]
            with httpx2.Client(base_url=url, headers=bearer() | {"Accept-Language": "pt"}, timeout=60) as client:
                assert "três meses" in client.get(f"/apps/bots/b-default/sessions/{session}").text
                assert "Pesquisa" in client.get("/apps/bots").text
                assert client.get("/static/app.css").is_success
        finally:
            server.terminate()
