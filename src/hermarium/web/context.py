"""What a route may ask for. The guard has signed the caller in before any route runs."""

from contextlib import AbstractContextManager
from typing import Annotated

from fastapi import Depends, Request

from hermarium.sync.follow import Follower
from hermarium.vault import Scope, Vault, View


class _Caller:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.vault: Vault = request.app.state.vault
        self.follower: Follower | None = request.app.state.follower
        self.scope: Scope = request.state.scope

    def read(self) -> AbstractContextManager[View]:
        """The vault, as this caller may see it."""
        return self.vault.read(self.scope)


async def _caller(request: Request) -> _Caller:
    return _Caller(request)


Caller = Annotated[_Caller, Depends(_caller)]
