"""Errors that say whose fault it is, which decides the exit code."""


class StillframeError(Exception):
    """Something to tell the user: what happened, where, and the next move."""

    exit_code = 2


class BadInput(StillframeError):
    """The user asked for something that cannot be done, or gave something that cannot be read."""


class Damage(StillframeError):
    """Stored evidence is not what was written."""

    exit_code = 1
