"""The client for `hermes serve`, 0.19 to 0.22. Its errors never repeat the server's words or a credential."""

from hermarium.errors import HermariumError


class Unreachable(HermariumError):
    """The server may well answer later."""


class SignedOut(HermariumError):
    """The server refuses the credential."""
