"""Record a browser agent, and replay it with no model and no browser. See docs/python.md.

An agent imports this for `check` and `note`, so all else is imported only when it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from stillframe._api.agent_notes import check as check
from stillframe._api.agent_notes import note as note

if TYPE_CHECKING:
    from stillframe._api.audit import audit as audit
    from stillframe._api.find import find as find
    from stillframe._api.import_files import import_files as import_files
    from stillframe._api.import_files import open_files as open_files
    from stillframe._api.live_replay import replay_live as replay_live
    from stillframe._api.publish import Draft as Draft
    from stillframe._api.publish import publish as publish
    from stillframe._api.publish import seal as seal
    from stillframe._api.publish import verify as verify
    from stillframe._api.record import Diverged as Diverged
    from stillframe._api.record import record as record
    from stillframe._api.record import replay as replay
    from stillframe._api.retest import retest as retest
    from stillframe._api.retest import retests as retests
    from stillframe._api.retest import why as why
    from stillframe._api.transfer import pull as pull
    from stillframe._api.transfer import push as push
    from stillframe._core.evidence.base.errors import StillframeError as StillframeError
    from stillframe._core.evidence.datamodel.events import Check as Check
    from stillframe._core.evidence.datamodel.events import Effect as Effect
    from stillframe._core.evidence.datamodel.events import Event as Event
    from stillframe._core.evidence.datamodel.events import Note as Note
    from stillframe._core.evidence.datamodel.events import Prompt as Prompt
    from stillframe._core.evidence.datamodel.events import Response as Response
    from stillframe._core.evidence.datamodel.events import Snapshot as Snapshot
    from stillframe._core.evidence.datamodel.events import Step as Step
    from stillframe._core.evidence.run import Run as Run
    from stillframe._core.evidence.store import Store as Store
    from stillframe._core.redact.policy import Policy as Policy
    from stillframe._core.replay.retest.endpoint import endpoint as endpoint
else:
    _MODULES = {
        "stillframe._core.evidence.base.errors": "StillframeError",
        "stillframe._core.evidence.datamodel.events": (
            "Check Effect Event Note Prompt Response Snapshot Step"
        ),
        "stillframe._core.evidence.run": "Run",
        "stillframe._core.evidence.store": "Store",
        "stillframe._core.redact.policy": "Policy",
        "stillframe._core.replay.retest.endpoint": "endpoint",
        "stillframe._api.audit": "audit",
        "stillframe._api.transfer": "pull push",
        "stillframe._api.import_files": "import_files open_files",
        "stillframe._api.live_replay": "replay_live",
        "stillframe._api.publish": "Draft publish seal verify",
        "stillframe._api.record": "Diverged record replay",
        "stillframe._api.find": "find",
        "stillframe._api.retest": "retest retests why",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = sorted([*_HOMES, "check", "note"])

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'stillframe' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
