"""Record a browser agent, and replay it with no model and no browser. See docs/python.md.

An agent imports this for `check` and `note`, so all else is imported only when it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from stillframe._marks import check as check
from stillframe._marks import note as note

if TYPE_CHECKING:
    from stillframe._core.evidence.errors import StillframeError as StillframeError
    from stillframe._core.evidence.events import Check as Check
    from stillframe._core.evidence.events import Effect as Effect
    from stillframe._core.evidence.events import Event as Event
    from stillframe._core.evidence.events import Note as Note
    from stillframe._core.evidence.events import Prompt as Prompt
    from stillframe._core.evidence.events import Response as Response
    from stillframe._core.evidence.events import Snapshot as Snapshot
    from stillframe._core.evidence.events import Step as Step
    from stillframe._core.evidence.run import Run as Run
    from stillframe._core.evidence.store import Store as Store
    from stillframe._core.redact.policy import Policy as Policy
    from stillframe._core.replay.retest.endpoint import endpoint as endpoint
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
        "stillframe._core.evidence.errors": "StillframeError",
        "stillframe._core.evidence.events": "Check Effect Event Note Prompt Response Snapshot Step",
        "stillframe._core.evidence.run": "Run",
        "stillframe._core.evidence.store": "Store",
        "stillframe._core.redact.policy": "Policy",
        "stillframe._core.replay.retest.endpoint": "endpoint",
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
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
