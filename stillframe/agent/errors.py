"""Errors that say what happened and the next move. Each kind has its exit code."""


class AgentError(Exception):
    """The task was not done, or a part failed."""

    exit_code = 1


class BadUsage(AgentError):
    """Something that the user gave, or has yet to install, cannot be used."""

    exit_code = 2
