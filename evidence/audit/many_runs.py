"""Audits several runs together: answers the four questions, and recomputes the figures."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import Struct

from stillframe._core.evidence.analysis.series import CheckCount, check_counts
from stillframe._core.evidence.audit.auditor import AuditCheck
from stillframe._core.evidence.audit.claim_queries import check_claims
from stillframe._core.evidence.audit.claims import Claim, LocatedClaim
from stillframe._core.evidence.audit.context.choices import Actor, AttributedEffect
from stillframe._core.evidence.audit.figures import (
    AuditedFigures,
    GroupFigures,
    measure_run,
    summarize_groups,
    summarize_runs,
    unknown_field_error,
)
from stillframe._core.evidence.audit.one_run import RunAudit, audit_run
from stillframe._core.evidence.audit.registry import built_in_checks
from stillframe._core.evidence.audit.results import (
    QUESTIONS,
    Finding,
    Results,
    Verdict,
    VerdictCounts,
)
from stillframe._core.evidence.audit.stated_figures import check_stated_figures
from stillframe._core.evidence.base.cluster import Cluster, map_runs
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.manifest import Manifest, Slice, format_outcomes
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.importers.origin import origin_of
from stillframe._core.evidence.run import Run

_DATA_LOSS_WARNING = re.compile("is torn|cut short")
_MAX_PART_HASHES = 10


class Audit(Struct, frozen=True, kw_only=True):
    """What the records of some runs support."""

    ok: bool
    """Whether there is no finding. It does not say that anything could be checked."""
    run_count: int
    passed: int
    answers: dict[str, Verdict]
    tallies: dict[str, VerdictCounts]
    """The counts of each question and of each check."""
    findings: list[Finding]
    remarks: list[Finding]
    claims: list[Claim]
    figures: GroupFigures
    groups: list[GroupFigures]
    checks: list[CheckCount]
    """The runs' own checks of their outcomes, and not the audit's."""
    own_word: int
    """How many runs passed with nothing but the agent's word for it."""
    is_imported: bool
    effects_by: dict[Actor, int]
    effects: list[AttributedEffect]
    """Empty unless exactly one run was audited."""


def audit_runs(
    runs: Sequence[Run],
    results: Results | None = None,
    *,
    checks: Sequence[AuditCheck] | None = None,
    by: str | None = None,
    claims: Sequence[LocatedClaim] = (),
    are_all: bool = True,
    cluster: Cluster | None = None,
    progress: Callable[[Sequence[Run]], Iterable[Run]] = iter,
) -> Audit:
    """Apply `checks`, by default the built-in ones, to each run, and then check the whole.

    `results` has what is already known of the files. `are_all` is false for a part of a series.
    """
    results = results or Results()
    checks = checks or built_in_checks()
    figures: list[AuditedFigures] = []
    effects_by = Counter[Actor]()
    effects: list[AttributedEffect] = []
    runs_by_digest: dict[bytes, str] = {}
    audits = map_runs(cluster, partial(_audit_and_measure, checks=checks, by=by), runs, _is_damaged)
    for _, (audit, run_figures) in zip(progress(runs), audits, strict=True):
        figures.append(run_figures)
        results.merge(audit.tallies, audit.findings, audit.remarks)
        effects_by.update(audit.effects_by)
        effects = audit.effects if len(runs) == 1 else []
        _check_duplicate(audit, runs_by_digest, results)
    if by and runs and all(run_figures.group is None for run_figures in figures):
        raise unknown_field_error(by, runs[0])
    if runs and isinstance(runs[0], BundleRun):
        _check_bundle_attempts(runs[0].manifest, results)
    elif are_all:
        _check_series_gaps(runs, results)
    _check_source_files(runs, results)
    judged_claims = list(check_stated_figures(runs, figures, are_all))
    if claims:
        judged_claims += check_claims(claims, runs, figures)
    _count_claims(judged_claims, results)
    tallies = results.summarize(check.name for check in checks)
    answers = _answer_questions(tallies)
    overall = summarize_runs(figures)
    return Audit(
        ok="fails" not in answers.values(),
        run_count=len(runs),
        passed=overall.passed,
        answers=answers,
        tallies=tallies,
        findings=results.findings,
        remarks=results.remarks,
        claims=judged_claims,
        figures=overall,
        groups=summarize_groups(figures) if by else [],
        checks=check_counts([run.summary for run in runs]),
        own_word=sum(map(_passed_on_own_word, runs)),
        is_imported=any(run.header.origin == "import" for run in runs),
        effects_by=dict(effects_by),
        effects=effects,
    )


def _audit_and_measure(
    run: Run, checks: Sequence[AuditCheck], by: str | None
) -> tuple[RunAudit, AuditedFigures]:
    audit = audit_run(run, checks)
    return audit, measure_run(run, audit.totals, by)


def _is_damaged(result: tuple[RunAudit, AuditedFigures]) -> bool:
    audit, _ = result
    return any(finding.about == "whole" for finding in audit.findings)


def _passed_on_own_word(run: Run) -> bool:
    return bool(run.summary.passed) and all(check.by == "agent" for check in run.summary.checks)


def _check_duplicate(audit: RunAudit, runs_by_digest: dict[bytes, str], results: Results) -> None:
    if not audit.digest:
        return
    original = runs_by_digest.setdefault(audit.digest, audit.run)
    if original != audit.run:
        message = f"It is a duplicate of {original}."
        results.add_finding(Finding(run=audit.run, message=message, about="whole"))


def _check_bundle_attempts(manifest: Manifest, results: Results) -> None:
    attempts = manifest.attempts
    if len(manifest.published) < len(attempts):
        shown = f"{len(manifest.published)} of {count(len(attempts), 'attempt')}"
        results.remark("whole", f"The bundle shows {shown} ({format_outcomes(attempts)}).")
    if removed := attempts.count(None):
        results.fails("whole", f"{count(removed, 'attempt')} had been removed before sealing.")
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
    warnings = [(origin.file, warning) for _, origin in origins for warning in origin.warnings]
    for file, warning in dict.fromkeys(warnings):
        report = results.fails if _DATA_LOSS_WARNING.search(warning) else results.remark
        report("whole", f"{file}: {warning}")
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


def _answer_questions(tallies: dict[str, VerdictCounts]) -> dict[str, Verdict]:
    answers = {question: tallies[question].verdict for question in QUESTIONS}
    # The numbers follow from the records only if every one of them does.
    if answers["numbers"] == "holds" and tallies["numbers"].unchecked:
        answers["numbers"] = "cannot be checked"
    return answers
