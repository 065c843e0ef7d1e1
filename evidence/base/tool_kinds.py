"""The user's setting for which MCP tools read a page (snapshots) and which act on it (effects)."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

import msgspec

TOPIC = "tool_kinds"
"""The topic of the Facts entry in which a recording keeps the tool kinds that were configured."""


class ToolKinds(NamedTuple):
    """Glob patterns for tool names."""

    snapshots: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()

    def classify(self, tool: str) -> Literal["snapshot", "effect"] | None:
        """The longest matching pattern decides, so that `page_read` can stand beside `page_*`.

        In a tie the tool is an effect.
        """
        as_snapshot = _longest_match(tool, self.snapshots)
        as_effect = _longest_match(tool, self.effects)
        if as_effect is None:
            return None if as_snapshot is None else "snapshot"
        return "snapshot" if as_snapshot is not None and as_snapshot > as_effect else "effect"


NO_TOOLS = ToolKinds()


def parse_tool_kinds(body: bytes) -> ToolKinds:
    """Parse the body of a Facts entry, which is the JSON of `_asdict()`. Raises ValueError."""
    patterns = msgspec.json.decode(body, type=dict[str, tuple[str, ...]])
    return ToolKinds(patterns.get("snapshots", ()), patterns.get("effects", ()))


def _longest_match(tool: str, globs: tuple[str, ...]) -> int | None:
    """The length, without wildcards, of the longest glob that matches."""
    lengths = (len(glob.replace("*", "")) for glob in globs if fnmatchcase(tool, glob))
    return max(lengths, default=None)
