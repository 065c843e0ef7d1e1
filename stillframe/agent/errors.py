"""The agent's errors. Each says what happened and what to do next, and has an exit code."""


class AgentError(Exception):
    """The task was not done, or the model or the browser failed."""

    exit_code = 1


class BadUsage(AgentError):
    """Something that the user gave, or has yet to install, cannot be used."""

    exit_code = 2


class Setback(AgentError):
    """A recoverable failure of one response or action. The model is told, and may choose again."""

    @property
    def note_data(self) -> dict[str, str]:
        """The data of the note that this leaves in a recorded run."""
        return {"event": "setback"}


class ActionRefused(Setback):
    """An action was not allowed, and nothing of it was done."""

    def __init__(self, action: object, rule: str, reason: str) -> None:
        super().__init__(f"Refused to {action}: {reason}.")
        self.rule = rule

    @property
    def note_data(self) -> dict[str, str]:
        return {"event": "refusal", "rule": self.rule}


class StalePage(Setback):
    """The browser did not carry a command out, usually because the page has changed since."""


class CommandInterrupted(Setback):
    """A command was cut off, as by a broken connection. It may or may not have been carried out."""
