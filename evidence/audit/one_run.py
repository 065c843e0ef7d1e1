"""Audits one run: makes one pass over its steps, and shows each to every check."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.choices import Actor, AttributedEffect
from stillframe._core.evidence.audit.context.run_context import Inference, RunContext
from stillframe._core.evidence.audit.copies import Likeness, describe_likeness
from stillframe._core.evidence.audit.registry import all_checks, built_in_checks
from stillframe._core.evidence.audit.results import Finding, Results, VerdictCounts, question_of
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import Event, Step
from stillframe._core.evidence.datamodel.steps import group_into_steps
from stillframe._core.evidence.decisions import with_contexts
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.importers.origin import events_with_source, origin_of
from stillframe._core.evidence.run import Run

ONLY_SCREENSHOTS = "only screenshots, which were not read"

_MAX_EVENTS_PER_STEP = 500
# An invented story passes these as easily as a true one.
_NOT_EVIDENCE = ("sent", "denied", "gave_up", "no_action", "answer_key", "loop", "no_change")

EventObserver = Callable[[Run, Iterator[Event]], Iterator[Event]]
"""Passes a run's events through, for a caller that would otherwise have to read them again."""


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
    likeness: Likeness
    kinds: dict[tuple[str, str], int]
    attempt: Attempt
    is_task_stated: bool
    story: bool | str
    """Whether the story hangs together, or else why that is not known."""


def findings(run: Run) -> Iterator[Finding]:
    """What this run's record does not support, in the order of its steps. Plug-ins count too."""
    yield from audit_run(run, all_checks()).findings


def audit_run(
    run: Run,
    checks: Sequence[AuditCheck] | None = None,
    use_ocr: bool = False,
    lists_effects: bool = True,
    observe: EventObserver | None = None,
) -> RunAudit:
    """Apply `checks`, by default the built-in ones. The call and its result can be pickled."""
    given = run
    if isinstance(run, FileRun):
        run = run.with_picture_urls()
    run = run.as_published()
    context, results, totals = RunContext(run, use_ocr), Results(), Totals()
    auditors = [
        check.auditor(check.name, context, results) for check in checks or built_in_checks()
    ]
    # Most checks use only one or two of the hooks.
    readers, followers = (_using(hook, auditors) for hook in ("on_read", "on_event"))
    events = observe(given, events_with_source(run)) if observe else events_with_source(run)
    events = _announce(totals.count_events(events), context, readers)
    for step, decision_context in with_contexts(_group_into_steps(events), context.history):
        for event in step.events:
            for auditor in followers:
                auditor.on_event(event)
            if inferences := context.add_event(event, decision_context):
                _dispatch(inferences, auditors)
        if choices := context.end_response(decision_context):
            _dispatch(choices, auditors)
    _dispatch(context.end_run(), auditors)
    for auditor in auditors:
        auditor.finish()
    _remark_on_holes(run, context, results)
    origin = origin_of(run)
    return RunAudit(
        run=run.reference,
        digest=context.fingerprint.digest(context.attempt, is_row=bool(origin and origin.place)),
        likeness=describe_likeness(context),
        kinds=dict(results.kinds),
        attempt=context.attempt,
        is_task_stated=context.stated.task is not None,
        story=_judge_story(context, results),
        tallies=dict(results.tallies),
        findings=sorted(results.findings, key=lambda finding: finding.step or 0),
        remarks=results.remarks,
        effects_by=context.choices.count_by_actor(),
        effects=context.choices.first_effects() if lists_effects else [],
        totals=totals,
    )


def _remark_on_holes(run: Run, context: RunContext, results: Results) -> None:
    cases = [f"{name} ({count(times, 'case')})" for name, times in results.hidden.items()]
    if context.hidden_events:
        cases.append(f"whole parts of {count(context.hidden_events, 'event')}")
    if cases:
        message = f"Holes kept these from being checked, whatever their labels: {', '.join(cases)}."
        results.add_remark(Finding(run=run.reference, message=message, about="story", kind="holes"))


def _judge_story(context: RunContext, results: Results) -> bool | str:
    """A story holds only where it was compared with pages, and its answer with them too."""
    tallies = {name: it for name, it in results.tallies.items() if question_of(name) == "story"}
    if any(counts.failed for counts in tallies.values()):
        return False
    has_evidence = any(it.held for name, it in tallies.items() if name not in _NOT_EVIDENCE)
    is_answer_hidden = results.hidden["reported"] or results.hidden["reply"]
    if is_answer_hidden or context.hidden_events or (results.hidden and not has_evidence):
        return "holes where they had to be compared"
    if not has_evidence:
        if not context.has_pages:
            return ONLY_SCREENSHOTS if context.pages.has_images else "no pages"
        if not context.has_own_answer:
            return "no answer or choice to compare with their pages"
    facts = tallies.get("reported", VerdictCounts())
    if facts.unchecked:
        return "facts that could not be sought on every page"
    was_compared = facts.held or tallies.get("reply", VerdictCounts()).held
    if context.has_own_answer and not was_compared:
        return "an answer with no fact to seek" if context.has_pages else "no pages"
    return True


def _using(hook: str, auditors: Sequence[Auditor]) -> list[Auditor]:
    return [it for it in auditors if getattr(type(it), hook) is not getattr(Auditor, hook)]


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
