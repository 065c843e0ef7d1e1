"""Audits several runs together: answers the four questions, and recomputes the figures."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.analysis.series import CheckCount, check_counts
from stillframe._core.evidence.audit.auditor import AuditCheck
from stillframe._core.evidence.audit.claim_queries import check_claims
from stillframe._core.evidence.audit.claims import Claim, LocatedClaim
from stillframe._core.evidence.audit.context.choices import Actor, AttributedEffect
from stillframe._core.evidence.audit.copies import CopyFinder
from stillframe._core.evidence.audit.figures import (
    AuditedFigures,
    GroupFigures,
    measure_run,
    summarize_folders,
    summarize_groups,
    summarize_runs,
    unknown_field_error,
)
from stillframe._core.evidence.audit.finding_groups import FindingGroup, group_findings
from stillframe._core.evidence.audit.one_run import EventObserver, RunAudit, audit_run
from stillframe._core.evidence.audit.rate_claims import RateClaim, check_rate_claim
from stillframe._core.evidence.audit.registry import built_in_checks
from stillframe._core.evidence.audit.results import (
    QUESTIONS,
    Coverage,
    Finding,
    Results,
    Verdict,
    VerdictCounts,
    quote,
)
from stillframe._core.evidence.audit.second_opinion import SecondOpinion
from stillframe._core.evidence.audit.stated_figures import (
    check_stated_figures,
    is_stated_token_count,
)
from stillframe._core.evidence.audit.task_list import (
    ListedTask,
    TaskComparison,
    check_try_numbers,
    compare_tasks,
)
from stillframe._core.evidence.base.cluster import Cluster, map_runs
from stillframe._core.evidence.base.parallel import parallel_map
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.manifest import Manifest, Slice, format_outcomes
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.importers.log_reader import UNREADABLE
from stillframe._core.evidence.importers.origin import describe_by_name, origin_of
from stillframe._core.evidence.importers.run_builder import LACKS_LFS_FILES
from stillframe._core.evidence.run import Run

_DATA_LOSS_WARNING = re.compile(f"is torn|cut short|{UNREADABLE}")
_NOTHING_TO_CHECK = "no numbering or times to check"
_MAX_PART_HASHES = 10
_BATCH_SIZE = 200

T = TypeVar("T")


class Audit(Struct, frozen=True, kw_only=True):
    """What the records of some runs support."""

    ok: bool
    """Whether there is no finding. It does not say that anything could be checked."""
    run_count: int
    """Every attempt, judged or not. A copy of one counts once."""
    passed: int
    unjudged: int
    answers: dict[str, Verdict]
    coverage: dict[str, Coverage]
    """How much each answer rests on."""
    tallies: dict[str, VerdictCounts]
    """The counts of each question and of each check."""
    summary: list[FindingGroup]
    """The findings of each kind, the weightiest first."""
    findings: list[Finding]
    remarks: list[Finding]
    claims: list[Claim]
    tasks: TaskComparison | None
    figures: GroupFigures
    groups: list[GroupFigures]
    folders: list[GroupFigures]
    """Where a folder holds several sets of runs, the figures of each."""
    checks: list[CheckCount]
    """The runs' own checks of their outcomes, and not the audit's."""
    own_word: int
    """How many runs passed with no outside check on record."""
    is_imported: bool
    effects_by: dict[Actor, int]
    effects: list[AttributedEffect]
    """Empty unless exactly one run was audited."""
    second_opinion: SecondOpinion | None = None


def audit_runs(
    runs: Sequence[Run],
    results: Results | None = None,
    *,
    checks: Sequence[AuditCheck] | None = None,
    by: str | None = None,
    claims: Sequence[LocatedClaim] = (),
    rate_claims: Sequence[RateClaim] = (),
    tasks: Sequence[ListedTask] = (),
    use_ocr: bool = False,
    are_all: bool = True,
    cluster: Cluster | None = None,
    progress: Callable[[Sequence[Run]], Iterable[Run]] = iter,
    observe: EventObserver | None = None,
) -> Audit:
    """Apply `checks`, by default the built-in ones, to each run, and then check the whole.

    `results` has what is already known of the files. `are_all` is false for a part of a series.
    """
    results = results or Results()
    checks = checks or built_in_checks()
    counted: list[Run] = []
    figures: list[AuditedFigures] = []
    effects_by = Counter[Actor]()
    effects: list[AttributedEffect] = []
    whole, story = Coverage("run"), Coverage("run")
    copies = CopyFinder(results)
    audit_one = partial(
        _audit_and_measure, checks=checks, by=by, use_ocr=use_ocr, is_alone=len(runs) == 1
    )
    audits: Iterable[tuple[RunAudit, AuditedFigures]]
    if observe:  # It must see the events in this process.
        audits = map(partial(audit_one, observe=observe), runs)
    else:
        audits = map_runs(cluster, audit_one, runs, _is_damaged, local_map=_map_on_all_cores)
    for run, (audit, run_figures) in zip(progress(runs), audits, strict=True):
        failures_before = results.tallies["whole"].failed
        if copies.is_duplicate(audit.run, audit.digest):
            continue
        counted.append(run)
        figures.append(run_figures)
        results.merge(audit.tallies, audit.findings, audit.remarks, audit.kinds)
        effects_by.update(audit.effects_by)
        effects = audit.effects
        copies.check_parts(audit.run, audit.attempt, audit.likeness)
        if origin := origin_of(run):
            copies.check_origin(audit.run, origin, run_figures.task_id)
        _check_time(run_figures, results)
        has_failed = results.tallies["whole"].failed > failures_before
        was_checked = audit.tallies.get("whole", VerdictCounts()).held
        whole.count(False if has_failed else bool(was_checked) or _NOTHING_TO_CHECK)
        story.count(audit.story)
    if by and runs and all(run_figures.group is None for run_figures in figures):
        raise unknown_field_error(by, runs[0])
    if runs and isinstance(runs[0], BundleRun):
        _check_bundle_attempts(runs[0].manifest, results)
    elif are_all:
        _check_series_gaps(runs, results)
    _check_source_files(runs, results)
    if are_all:
        check_try_numbers(figures, results)
    comparison = compare_tasks(tasks, figures, results) if tasks else None
    judged_claims = list(check_stated_figures(counted, figures, are_all))
    judged_claims += (check_rate_claim(claim, figures) for claim in rate_claims if figures)
    if claims:
        judged_claims += check_claims(claims, counted, figures)
    _count_claims(judged_claims, results)
    tallies = results.summarize(check.name for check in checks)
    coverage = {
        "files": _cover_files(tallies["files"]),
        "whole": whole,
        "story": story,
        "numbers": _cover_claims(judged_claims),
    }
    answers = _answer_questions(tallies, coverage)
    overall = summarize_runs(figures)
    return Audit(
        ok="fails" not in answers.values(),
        run_count=len(counted),
        passed=overall.passed,
        unjudged=overall.unjudged,
        answers=answers,
        coverage=coverage,
        tallies=tallies,
        summary=group_findings(results, checks),
        findings=results.findings,
        remarks=results.remarks,
        claims=judged_claims,
        tasks=comparison,
        figures=overall,
        groups=summarize_groups(figures) if by else [],
        folders=summarize_folders(figures),
        checks=check_counts([run.summary for run in counted]),
        own_word=sum(map(_passed_on_own_word, counted)),
        is_imported=any(run.header.origin == "import" for run in runs),
        effects_by=dict(effects_by),
        effects=effects,
    )


def _audit_and_measure(
    run: Run,
    checks: Sequence[AuditCheck],
    by: str | None,
    use_ocr: bool,
    is_alone: bool,
    observe: EventObserver | None = None,
) -> tuple[RunAudit, AuditedFigures]:
    audit = audit_run(run, checks, use_ocr, lists_effects=is_alone, observe=observe)
    return audit, measure_run(run, audit, by)


def _map_on_all_cores(job: Callable[[Run], T], runs: Sequence[Run]) -> Iterable[T]:
    """Forked workers have the runs already, so they are sent only where each batch begins."""
    if len(runs) < 2 * _BATCH_SIZE:
        return map(job, runs)
    starts = range(0, len(runs), _BATCH_SIZE)
    batches = parallel_map(lambda start: list(map(job, runs[start : start + _BATCH_SIZE])), starts)
    return chain.from_iterable(batches)


def _is_damaged(result: tuple[RunAudit, AuditedFigures]) -> bool:
    audit, _ = result
    return any(finding.about == "whole" for finding in audit.findings)


def _passed_on_own_word(run: Run) -> bool:
    is_own = (check.by in ("agent", "harness", "unknown") for check in run.summary.checks)
    return bool(run.summary.passed) and all(is_own)


def _check_time(run: AuditedFigures, results: Results) -> None:
    place = Finding(run=run.run, task_id=run.task_id, message="", about="whole", kind="time")
    field = f" ({run.seconds_field})" if run.seconds_field else ""
    if run.unread_time is not None:
        message = f"Its time{field} is {quote(run.unread_time)}, which is in no figure."
        results.add_remark(replace(place, message=message))
    elif run.seconds is not None and run.seconds < 0:
        message = f"Its time{field} is {run.seconds:g} s. That is left out of the times."
        results.add_finding(replace(place, message=message))


def _check_bundle_attempts(manifest: Manifest, results: Results) -> None:
    attempts = manifest.attempts
    if len(manifest.published) < len(attempts):
        shown = f"{len(manifest.published)} of {count(len(attempts), 'attempt')}"
        results.remark("whole", f"The bundle shows {shown} ({format_outcomes(attempts)}).")
    if removed := attempts.count(None):
        results.fails("whole", f"{count(removed, 'attempt')} had been removed before sealing.")
    if manifest.hidden:
        results.remark(
            "numbers",
            "A claim or a figure that groups runs by a text with holes rests on their labels, "
            "which are the publisher's word.",
        )
    if manifest.slice != Slice():
        results.remark("whole", "The bundle is a slice, so what is absent from it proves nothing.")


def _check_series_gaps(runs: Sequence[Run], results: Results) -> None:
    last_series: str | None = None
    last_position = 0
    for header in (run.header for run in runs if not run.header.parent):
        position = header.position or 0
        expected = last_position + 1 if header.series == last_series else 1
        if header.series and position > expected:
            is_one = position == expected + 1
            missing = f"run {expected}" if is_one else f"runs {expected} to {position - 1}"
            results.fails("whole", f"There is a gap: the series {header.series} lacks {missing}.")
        last_series, last_position = header.series, position


def _check_source_files(runs: Sequence[Run], results: Results) -> None:
    """Report the warnings that importing gave, and the hashes of runs that were cut from a log."""
    origins = [(run, origin) for run in runs if (origin := origin_of(run))]
    files_by_warning = defaultdict[str, dict[str, None]](dict)
    for _, origin in origins:
        for warning in origin.warnings:
            files_by_warning[warning][origin.path.strip(".") or origin.file] = None
    for warning, files in files_by_warning.items():
        if _DATA_LOSS_WARNING.search(warning):
            for file in files:
                results.fails("whole", f"{file}: {warning}")
        else:
            others = f" and {count(len(files) - 1, 'other')}" if len(files) > 1 else ""
            results.remark("whole", f"{next(iter(files))}{others}: {warning}")
    for line in dict.fromkeys(it for _, origin in origins for it in describe_by_name(origin)):
        results.remark("whole", line)
    if pointers := sum(LACKS_LFS_FILES in origin.lacks for _, origin in origins):
        message = f"The screenshots of {count(pointers, 'run')} are Git LFS pointers."
        results.remark("story", f"{message} `git lfs pull` fetches them.")
    parts = [(run, origin.part_sha256) for run, origin in origins if origin.part_sha256]
    for run, sha256 in parts[:_MAX_PART_HASHES]:
        message = f"Its own lines have SHA-256 {sha256}."
        results.add_remark(Finding(run=run.reference, message=message, about="files"))


def _count_claims(claims: Iterable[Claim], results: Results) -> None:
    for claim in claims:
        if claim.verdict == "fails":
            results.add_finding(Finding(message=claim.message, about="numbers", place=claim.place))
        elif claim.verdict == "holds":
            results.holds("numbers")
        else:
            results.not_checked("numbers")


def _cover_files(counts: VerdictCounts) -> Coverage:
    unchecked = {"no checksum from the author": counts.unchecked} if counts.unchecked else {}
    return Coverage("file", counts.held, counts.failed, unchecked)


def _cover_claims(claims: Sequence[Claim]) -> Coverage:
    # "Holds for 470 claims" would be taken to include the published pass rate.
    are_tokens = claims and all(map(is_stated_token_count, claims))
    coverage = Coverage("token count" if are_tokens else "claim")
    for claim in claims:
        is_unknown = claim.verdict == "cannot be checked"
        coverage.count("no figure in the records" if is_unknown else claim.verdict == "holds")
    return coverage


def _answer_questions(
    tallies: dict[str, VerdictCounts], coverage: dict[str, Coverage]
) -> dict[str, Verdict]:
    answers: dict[str, Verdict] = {
        question: "fails" if tallies[question].failed else coverage[question].verdict
        for question in QUESTIONS
    }
    # The numbers follow from the records only if every one of them does.
    if answers["numbers"] == "holds" and tallies["numbers"].unchecked:
        answers["numbers"] = "cannot be checked"
    return answers
