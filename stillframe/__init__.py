"""Record a browser agent, and replay it with no model and no browser. See docs/python.md.

An agent imports this for `check` and `note`, so all else is imported only when it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from stillframe._marks import check as check
from stillframe._marks import note as note

if TYPE_CHECKING:
    from evidence.errors import StillframeError as StillframeError
    from evidence.events import Check as Check
    from evidence.events import Effect as Effect
    from evidence.events import Event as Event
    from evidence.events import Note as Note
    from evidence.events import Prompt as Prompt
    from evidence.events import Response as Response
    from evidence.events import Snapshot as Snapshot
    from evidence.events import Step as Step
    from evidence.run import Run as Run
    from evidence.store import Store as Store
    from redact.policy import Policy as Policy
    from replay.retest.endpoint import endpoint as endpoint
    from stillframe.auditing import audit as audit
    from stillframe.copying import pull as pull
    from stillframe.copying import push as push
    from stillframe.importing import import_files as import_files
    from stillframe.importing import open_files as open_files
    from stillframe.live import replay_live as replay_live
    from stillframe.publishing import Draft as Draft
    from stillframe.publishing import publish as publish
    from stillframe.publishing import seal as seal
    from stillframe.publishing import verify as verify
    from stillframe.recording import Diverged as Diverged
    from stillframe.recording import record as record
    from stillframe.recording import replay as replay
    from stillframe.references import find as find
    from stillframe.retesting import retest as retest
    from stillframe.retesting import retests as retests
    from stillframe.retesting import why as why
else:
    _MODULES = {
        "evidence.errors": "StillframeError",
        "evidence.events": "Check Effect Event Note Prompt Response Snapshot Step",
        "evidence.run": "Run",
        "evidence.store": "Store",
        "redact.policy": "Policy",
        "replay.retest.endpoint": "endpoint",
        "stillframe.auditing": "audit",
        "stillframe.copying": "pull push",
        "stillframe.importing": "import_files open_files",
        "stillframe.live": "replay_live",
        "stillframe.publishing": "Draft publish seal verify",
        "stillframe.recording": "Diverged record replay",
        "stillframe.references": "find",
        "stillframe.retesting": "retest retests why",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = sorted([*_HOMES, "check", "note"])

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'stillframe' has no attribute {name!r}")
        from stillframe._shadow import refuse_if_shadowed

        refuse_if_shadowed()
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
