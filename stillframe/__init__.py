"""Record a browser agent, and replay it with no model and no browser. See docs/python.md.

An agent imports this for `check` and `note`, so all else is imported only when it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from stillframe._api.agent_notes import check as check
from stillframe._api.agent_notes import note as note

if TYPE_CHECKING:
    from stillframe._api.audit import audit as audit
    from stillframe._api.diff import Diff as Diff
    from stillframe._api.diff import diff as diff
    from stillframe._api.diff import diff_series as diff_series
    from stillframe._api.doctor import Component as Component
    from stillframe._api.doctor import Diagnosis as Diagnosis
    from stillframe._api.doctor import doctor as doctor
    from stillframe._api.export import export as export
    from stillframe._api.find import find as find
    from stillframe._api.finish import retest_finish as retest_finish
    from stillframe._api.frozen_site import FrozenSite as FrozenSite
    from stillframe._api.frozen_site import check_pages as check_pages
    from stillframe._api.frozen_site import serve as serve
    from stillframe._api.grep import grep as grep
    from stillframe._api.import_files import Imported as Imported
    from stillframe._api.import_files import import_files as import_files
    from stillframe._api.import_files import open_files as open_files
    from stillframe._api.live_replay import replay_live as replay_live
    from stillframe._api.publish import Draft as Draft
    from stillframe._api.publish import publish as publish
    from stillframe._api.publish import seal as seal
    from stillframe._api.publish import verify as verify
    from stillframe._api.record import Block as Block
    from stillframe._api.record import Diverged as Diverged
    from stillframe._api.record import record as record
    from stillframe._api.record import replay as replay
    from stillframe._api.retest import combined_retests as combined_retests
    from stillframe._api.retest import retest as retest
    from stillframe._api.retest import retests as retests
    from stillframe._api.retest import why as why
    from stillframe._api.retest import write_table as write_table
    from stillframe._api.run_command import RecordingInterrupted as RecordingInterrupted
    from stillframe._api.run_command import RecordResult as RecordResult
    from stillframe._api.run_command import record_command as record_command
    from stillframe._api.run_command import replay_command as replay_command
    from stillframe._api.transfer import pull as pull
    from stillframe._api.transfer import push as push
    from stillframe._core.evidence.analysis.attempts import attempt_of as attempt_of
    from stillframe._core.evidence.analysis.paired_series import SeriesDiff as SeriesDiff
    from stillframe._core.evidence.analysis.statistics import Rate as Rate
    from stillframe._core.evidence.audit.claims import Claim as Claim
    from stillframe._core.evidence.audit.many_runs import Audit as Audit
    from stillframe._core.evidence.audit.results import Finding as Finding
    from stillframe._core.evidence.base.errors import StillframeError as StillframeError
    from stillframe._core.evidence.bundle.timestamps import Timestamp as Timestamp
    from stillframe._core.evidence.bundle.unchecked import Unchecked as Unchecked
    from stillframe._core.evidence.datamodel.attempt import Attempt as Attempt
    from stillframe._core.evidence.datamodel.events import Box as Box
    from stillframe._core.evidence.datamodel.events import Check as Check
    from stillframe._core.evidence.datamodel.events import Effect as Effect
    from stillframe._core.evidence.datamodel.events import Element as Element
    from stillframe._core.evidence.datamodel.events import Event as Event
    from stillframe._core.evidence.datamodel.events import Image as Image
    from stillframe._core.evidence.datamodel.events import Note as Note
    from stillframe._core.evidence.datamodel.events import Prompt as Prompt
    from stillframe._core.evidence.datamodel.events import Response as Response
    from stillframe._core.evidence.datamodel.events import Snapshot as Snapshot
    from stillframe._core.evidence.datamodel.events import Source as Source
    from stillframe._core.evidence.datamodel.events import Step as Step
    from stillframe._core.evidence.datamodel.events import Tool as Tool
    from stillframe._core.evidence.datamodel.events import ToolCall as ToolCall
    from stillframe._core.evidence.datamodel.events import Turn as Turn
    from stillframe._core.evidence.run import Header as Header
    from stillframe._core.evidence.run import Run as Run
    from stillframe._core.evidence.run import Summary as Summary
    from stillframe._core.evidence.seal.series import Seal as Seal
    from stillframe._core.evidence.search import Match as Match
    from stillframe._core.evidence.search import Unsearched as Unsearched
    from stillframe._core.evidence.store import Store as Store
    from stillframe._core.evidence.store.check import Problem as Problem
    from stillframe._core.evidence.transfer.copy_runs import Copied as Copied
    from stillframe._core.evidence.verify import Verification as Verification
    from stillframe._core.redact.apply.picture_choices import PictureOutcome as PictureOutcome
    from stillframe._core.redact.policy import Policy as Policy
    from stillframe._core.redact.publish import Bundle as Bundle
    from stillframe._core.redact.redaction import Hidden as Hidden
    from stillframe._core.redact.redaction import Place as Place
    from stillframe._core.redact.review.listing import Review as Review
    from stillframe._core.redact.review.listing import ReviewRow as ReviewRow
    from stillframe._core.redact.review.listing import Shown as Shown
    from stillframe._core.replay.diff import StepDiff as StepDiff
    from stillframe._core.replay.differences import Difference as Difference
    from stillframe._core.replay.divergence import Divergence as Divergence
    from stillframe._core.replay.finish.attempt import FinishAttempt as FinishAttempt
    from stillframe._core.replay.finish.report import FinishComparison as FinishComparison
    from stillframe._core.replay.finish.report import FinishReport as FinishReport
    from stillframe._core.replay.finish.report import FinishScore as FinishScore
    from stillframe._core.replay.live.run import LiveReplay as LiveReplay
    from stillframe._core.replay.retest.endpoint import Endpoint as Endpoint
    from stillframe._core.replay.retest.endpoint import endpoint as endpoint
    from stillframe._core.replay.retest.report import Retest as Retest
    from stillframe._core.replay.retest.report import Score as Score
    from stillframe._core.replay.retest.why import Needed as Needed
    from stillframe._core.replay.retest.why import Why as Why
    from stillframe._core.replay.routes.explore import Exploration as Exploration
    from stillframe._core.replay.routes.explore import exploration_of as exploration_of
    from stillframe._core.replay.routes.freeze_check import PageCheck as PageCheck
    from stillframe._core.replay.run import ReplayResult as ReplayResult
else:
    _NAMES_BY_MODULE = {
        "._api.audit": "audit",
        "._api.diff": "Diff diff diff_series",
        "._api.doctor": "Component Diagnosis doctor",
        "._api.export": "export",
        "._api.find": "find",
        "._api.finish": "retest_finish",
        "._api.frozen_site": "FrozenSite check_pages serve",
        "._api.grep": "grep",
        "._api.import_files": "Imported import_files open_files",
        "._api.live_replay": "replay_live",
        "._api.publish": "Draft publish seal verify",
        "._api.record": "Block Diverged record replay",
        "._api.retest": "combined_retests retest retests why write_table",
        "._api.run_command": ("RecordResult RecordingInterrupted record_command replay_command"),
        "._api.transfer": "pull push",
        "._core.evidence.analysis.attempts": "attempt_of",
        "._core.evidence.analysis.paired_series": "SeriesDiff",
        "._core.evidence.search": "Match Unsearched",
        "._core.evidence.analysis.statistics": "Rate",
        "._core.evidence.audit.claims": "Claim",
        "._core.evidence.audit.many_runs": "Audit",
        "._core.evidence.audit.results": "Finding",
        "._core.evidence.base.errors": "StillframeError",
        "._core.evidence.datamodel.attempt": "Attempt",
        "._core.evidence.datamodel.events": (
            "Box Check Effect Element Event Image Note Prompt Response Snapshot Source Step "
            "Tool ToolCall Turn"
        ),
        "._core.evidence.run": "Header Run Summary",
        "._core.evidence.seal.series": "Seal",
        "._core.evidence.store": "Store",
        "._core.evidence.store.check": "Problem",
        "._core.evidence.transfer.copy_runs": "Copied",
        "._core.evidence.bundle.timestamps": "Timestamp",
        "._core.evidence.bundle.unchecked": "Unchecked",
        "._core.evidence.verify": "Verification",
        "._core.redact.apply.picture_choices": "PictureOutcome",
        "._core.redact.policy": "Policy",
        "._core.redact.publish": "Bundle",
        "._core.redact.redaction": "Hidden Place",
        "._core.redact.review.listing": "Review ReviewRow Shown",
        "._core.replay.diff": "StepDiff",
        "._core.replay.differences": "Difference",
        "._core.replay.divergence": "Divergence",
        "._core.replay.finish.attempt": "FinishAttempt",
        "._core.replay.finish.report": "FinishComparison FinishReport FinishScore",
        "._core.replay.live.run": "LiveReplay",
        "._core.replay.retest.endpoint": "Endpoint endpoint",
        "._core.replay.retest.report": "Retest Score",
        "._core.replay.retest.why": "Needed Why",
        "._core.replay.routes.explore": "Exploration exploration_of",
        "._core.replay.routes.freeze_check": "PageCheck",
        "._core.replay.run": "ReplayResult",
    }
    _MODULE_OF = {
        name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()
    }
    __all__ = sorted([*_MODULE_OF, "check", "note"])

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'stillframe' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_MODULE_OF[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return __all__
