"""Record a browser agent, and replay it with no model and no browser. See docs/python.md.

An agent imports this for `check` and `note`, so all else is imported only when it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from stillframe._marks import check, note

if TYPE_CHECKING:
    from evidence.errors import StillframeError
    from evidence.events import Check, Effect, Event, Note, Prompt, Response, Snapshot, Step
    from evidence.run import Run
    from evidence.store import Store
    from stillframe.auditing import audit
    from stillframe.copying import pull, push
    from stillframe.importing import import_files, open_files
    from stillframe.live import replay_live
    from stillframe.publishing import Draft, Policy, publish, seal, verify
    from stillframe.recording import Diverged, record, replay
    from stillframe.retesting import endpoint, retest, retests, why

__all__ = [
    "Check",
    "Diverged",
    "Draft",
    "Effect",
    "Event",
    "Note",
    "Policy",
    "Prompt",
    "Response",
    "Run",
    "Snapshot",
    "Step",
    "StillframeError",
    "Store",
    "audit",
    "check",
    "endpoint",
    "import_files",
    "note",
    "open_files",
    "publish",
    "pull",
    "push",
    "record",
    "replay",
    "replay_live",
    "retest",
    "retests",
    "seal",
    "verify",
    "why",
]

_HOMES = {
    "evidence.errors": "StillframeError",
    "evidence.events": "Check Effect Event Note Prompt Response Snapshot Step",
    "evidence.run": "Run",
    "evidence.store": "Store",
    "stillframe.auditing": "audit",
    "stillframe.copying": "pull push",
    "stillframe.importing": "import_files open_files",
    "stillframe.live": "replay_live",
    "stillframe.publishing": "Draft Policy publish seal verify",
    "stillframe.recording": "Diverged record replay",
    "stillframe.retesting": "endpoint retest retests why",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from stillframe._shadow import refuse_if_shadowed

        for home in (home for home, names in _HOMES.items() if name in names.split()):
            refuse_if_shadowed()
            return getattr(import_module(home), name)
        raise AttributeError(f"module 'stillframe' has no attribute {name!r}")
