"""What a run keeps about the services that the agent started, and the files that they made.

Neither topic is sealed or published: a secret in them may have a form that no rule would find.
"""

from typing import Literal

from msgspec import Struct

ARGUMENTS_TOPIC = "arguments"
DOWNLOAD_TOPIC = "download"


class ServiceArguments(Struct, frozen=True, kw_only=True):
    tap: str
    kind: Literal["browser", "mcp"]
    """A driver counts as a browser."""
    words: tuple[str, ...]
    """Its command without the program, with a placeholder for each value that was drawn."""


class LaunchedServices(Struct, frozen=True, kw_only=True):
    services: list[ServiceArguments]
    places: dict[str, str]
    """The folders and addresses that the agent did not choose, by role."""


class Download(Struct, frozen=True, kw_only=True):
    """A file that the browser saved in a folder which the agent had named."""

    guid: str
    folder: str
    name: str
    content: bytes
