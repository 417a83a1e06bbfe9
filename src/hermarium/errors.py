"""Failures that a user can act on. Faces show their text; anything else is a bug."""


class HermariumError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class BadRequest(HermariumError):
    """The call itself was wrong."""


class NotFound(HermariumError):
    """Nothing in the caller's scope answers to that name."""


class Forbidden(HermariumError):
    """The caller's scope does not allow it."""


class TooLarge(HermariumError):
    """Past one of the stated limits."""


class VaultError(HermariumError):
    """The vault can't be reached, read or written. Nothing was half done."""


class DamagedText(VaultError):
    """A text that the vault should hold can't be read."""


class SourceError(HermariumError):
    """A harness's store, or one session in it, can't be read."""
