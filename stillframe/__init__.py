"""Record a browser agent, and replay it with no model and no browser. See docs/python.md.

An agent imports this for `check` and `note`, so all else is imported only when it is used.
"""

# ruff: noqa: F405
from typing import TYPE_CHECKING

from stillframe._marks import check, note

__all__ = [
    "Check",
    "Diverged",
    "Effect",
    "Event",
    "Note",
    "Prompt",
    "Response",
    "Run",
    "Snapshot",
    "Step",
    "StillframeError",
    "Store",
    "check",
    "note",
    "record",
    "replay",
]

if TYPE_CHECKING:
    from stillframe._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'stillframe' has no attribute {name!r}")
        from stillframe._shadow import refuse_if_shadowed

        refuse_if_shadowed()
        from stillframe import _api

        return getattr(_api, name)
