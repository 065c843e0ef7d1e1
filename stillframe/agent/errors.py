"""Errors that say what happened and the next move. Each kind has its exit code."""


class AgentError(Exception):
    """The task was not done, or a part failed."""

    exit_code = 1


class BadUsage(AgentError):
    """Something that the user gave, or has yet to install, cannot be used."""

    exit_code = 2


class Setback(AgentError):
    """An answer or an action came to nothing. The model is told, and may choose again."""

    @property
    def data(self) -> dict[str, str]:
        """For the note that it leaves in a recorded run."""
        return {"event": "setback"}


class Refused(Setback):
    """An action was not allowed, and nothing of it was done."""

    def __init__(self, action: object, rule: str, reason: str) -> None:
        super().__init__(f"Refused to {action}: {reason}.")
        self.rule = rule

    @property
    def data(self) -> dict[str, str]:
        return {"event": "refusal", "rule": self.rule}


class Stale(Setback):
    """The browser did not carry a command out, mostly because the page has changed under it."""


class Interrupted(Setback):
    """The connection broke during a command, which may or may not have been carried out."""
