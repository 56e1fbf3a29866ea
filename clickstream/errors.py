"""Failures that a user can act on. Commands print them as one line, with no traceback."""


class TroddenError(Exception):
    """The work could not be done. A command exits 1."""


class UsageError(TroddenError, ValueError):
    """A setting or an argument is wrong. A command exits 2."""


class UnreadableLogError(TroddenError):
    """A log cannot be trusted as a whole, so it is held back."""
