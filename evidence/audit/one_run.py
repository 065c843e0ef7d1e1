"""Audits one run: makes one pass over its steps, and shows each to every check."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.choices import Actor, AttributedEffect
from stillframe._core.evidence.audit.context.run_context import Inference, RunContext
from stillframe._core.evidence.audit.registry import all_checks, built_in_checks
from stillframe._core.evidence.audit.results import Finding, Results, VerdictCounts
from stillframe._core.evidence.datamodel.events import Event, Step
from stillframe._core.evidence.datamodel.steps import group_into_steps
from stillframe._core.evidence.decisions import with_contexts
from stillframe._core.evidence.importers.origin import events_with_source
from stillframe._core.evidence.run import Run

_MAX_EVENTS_PER_STEP = 500


class RunAudit(Struct, frozen=True, kw_only=True):
    """The audit of one run."""

    run: str
    tallies: dict[str, VerdictCounts]
    findings: list[Finding]
    """In the order of their steps. Only the first 100 of each check: `tallies` counts them all."""
    remarks: list[Finding]
    effects_by: dict[Actor, int]
    effects: list[AttributedEffect]
    """The first 200 effects."""
    totals: Totals
    digest: bytes | None
    """A hash that only a copy of the run shares. None if honest runs could be alike."""


def findings(run: Run) -> Iterator[Finding]:
    """What this run's record does not support, in the order of its steps. Plug-ins count too."""
    yield from audit_run(run, all_checks()).findings


def audit_run(run: Run, checks: Sequence[AuditCheck] | None = None) -> RunAudit:
    """Apply `checks`, by default the built-in ones. The call and its result can be pickled."""
    context, results, totals = RunContext(run), Results(), Totals()
    auditors = [
        check.auditor(check.name, context, results) for check in checks or built_in_checks()
    ]
    events = _announce(totals.count_events(events_with_source(run)), context, auditors)
    for step, decision_context in with_contexts(_group_into_steps(events)):
        for event in step.events:
            for auditor in auditors:
                auditor.on_event(event)
            _dispatch(context.add_event(event, decision_context), auditors)
        _dispatch(context.end_response(decision_context), auditors)
    _dispatch(context.end_run(), auditors)
    for auditor in auditors:
        auditor.finish()
    effects_by, effects = context.choices.attribution()
    return RunAudit(
        run=run.reference,
        digest=context.fingerprint.digest(),
        tallies=dict(results.tallies),
        findings=sorted(results.findings, key=lambda finding: finding.step or 0),
        remarks=results.remarks,
        effects_by=effects_by,
        effects=effects,
        totals=totals,
    )


def _announce(
    events: Iterable[Event], context: RunContext, auditors: Sequence[Auditor]
) -> Iterator[Event]:
    """Pass the events on, and show each to the context and the auditors as it is read."""
    for event in events:
        context.on_read(event)
        for auditor in auditors:
            auditor.on_read(event)
        yield event


def _dispatch(inferences: Iterable[Inference], auditors: Sequence[Auditor]) -> None:
    for inference in inferences:
        for auditor in auditors:
            auditor.on_inference(inference)


def _group_into_steps(events: Iterator[Event]) -> Iterator[Step]:
    """Group events, and cut long steps into parts: a log with no prompts is one endless step."""
    is_exhausted = False

    def read_until_a_step_is_full() -> Iterator[Event]:
        nonlocal is_exhausted
        step = length = 0
        for event in events:
            yield event
            length = length + 1 if event.step == step else 1
            step = event.step
            if length == _MAX_EVENTS_PER_STEP:
                return
        is_exhausted = True

    while not is_exhausted:
        yield from group_into_steps(read_until_a_step_is_full())
