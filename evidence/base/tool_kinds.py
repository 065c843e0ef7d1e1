"""The user's word on which MCP tools look at a page and which act on it."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

TOPIC = "tool_kinds"
"""The topic of the Facts entry in which a recording keeps the tool kinds that were configured."""


class ToolKinds(NamedTuple):
    """Glob patterns for tool names."""

    snapshots: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()

    def kind(self, tool: str) -> Literal["snapshot", "effect"] | None:
        """The longest matching pattern decides, so that `page_read` can stand beside `page_*`."""
        looks, acts = (
            max(
                (len(glob.replace("*", "")) for glob in globs if fnmatchcase(tool, glob)),
                default=-1,
            )
            for globs in self
        )
        return "snapshot" if looks > acts else "effect" if acts >= 0 else None


NO_TOOLS = ToolKinds()
