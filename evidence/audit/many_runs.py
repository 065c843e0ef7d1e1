"""The audit of some runs together: the four questions, and the figures."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from stillframe._core.evidence.analysis.series import CheckCount, check_counts
from stillframe._core.evidence.audit.choices import Attributed, By
from stillframe._core.evidence.audit.claims import Claim, ClaimQuery, read_claims
from stillframe._core.evidence.audit.figures import (
    Group,
    Row,
    group_of,
    groups_of,
    no_such_field,
    row_of,
)
from stillframe._core.evidence.audit.one_run import RunAudit, audit_run
from stillframe._core.evidence.audit.results import QUESTIONS, Finding, Sheet, Tally, Verdict
from stillframe._core.evidence.audit.stated import check_stated
from stillframe._core.evidence.audit.tables import check_claims
from stillframe._core.evidence.base.cluster import Cluster, spread
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.manifest import Slice, outcomes
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.importers.origin import origin_of
from stillframe._core.evidence.run import Run

Progress = Callable[[Sequence[Run]], Iterable[Run]]

_LOST = re.compile("is torn|cut short")
_MOST_PARTS = 10


class Audit(Struct, frozen=True, kw_only=True):
    ok: bool
    """Whether there is no finding. It does not say that anything could be checked."""
    run_count: int
    passed: int
    answers: dict[str, Verdict]
    tallies: dict[str, Tally]
    """For each question and each link of the story."""
    findings: list[Finding]
    remarks: list[Finding]
    claims: list[Claim]
    figures: Group
    groups: list[Group]
    checks: list[CheckCount]
    own_word: int
    """How many runs passed with nothing but the agent's word for it."""
    is_imported: bool
    effects_by: dict[By, int]
    effects: list[Attributed]
    """Listed for a lone run."""


def claims_in(paths: Iterable[Path]) -> list[tuple[str, ClaimQuery]]:
    return [
        (f"{path}, claim {number}", claim)
        for path in paths
        for number, claim in enumerate(read_claims(path), 1)
    ]


def audit_runs(
    runs: Sequence[Run],
    sheet: Sheet | None = None,
    *,
    by: str | None = None,
    claims: Sequence[tuple[str, ClaimQuery]] = (),
    are_all: bool = True,
    cluster: Cluster | None = None,
    progress: Progress = iter,
) -> Audit:
    """`sheet` has what is known of the files. `are_all` is false for a part of a series."""
    sheet, rows, effects_by = sheet or Sheet(), list[Row](), Counter[By]()
    effects: list[Attributed] = []
    copies: dict[bytes, str] = {}
    audited = spread(cluster, partial(_audited, by=by), runs, _is_not_whole)
    for _, (one, row) in zip(progress(runs), audited, strict=True):
        rows.append(row)
        sheet.merge(one.tallies, one.findings, one.remarks)
        effects_by.update(one.effects_by)
        effects = one.effects if len(runs) == 1 else []
        if one.digest and (first := copies.setdefault(one.digest, one.run)) != one.run:
            sheet.add(Finding(run=one.run, message=f"It is a duplicate of {first}.", about="whole"))
    if by and runs and all(row.group is None for row in rows):
        raise no_such_field(by, runs[0])
    _check_members(runs, sheet, are_all)
    _check_sources(runs, sheet)
    results = [
        *check_stated(runs, rows, are_all),
        *(check_claims(claims, runs, rows) if claims else ()),
    ]
    for result in results:
        if result.verdict == "fails":
            sheet.add(Finding(message=result.message, about="numbers", place=result.place))
        else:
            (sheet.holds if result.verdict == "holds" else sheet.cannot_tell)("numbers")
    tallies = sheet.summed()
    answers = {question: tallies[question].verdict for question in QUESTIONS}
    if answers["numbers"] == "holds" and tallies["numbers"].unchecked:
        answers["numbers"] = "cannot be checked"
    figures = group_of(rows)
    return Audit(
        ok="fails" not in answers.values(),
        run_count=len(runs),
        passed=figures.passed,
        answers=answers,
        tallies=tallies,
        findings=sheet.findings,
        remarks=sheet.remarks,
        claims=results,
        figures=figures,
        groups=groups_of(rows) if by else [],
        checks=check_counts([run.summary for run in runs]),
        own_word=sum(_is_own_word(run) for run in runs),
        is_imported=any(run.header.origin == "import" for run in runs),
        effects_by=dict(effects_by),
        effects=effects,
    )


def _audited(run: Run, by: str | None) -> tuple[RunAudit, Row]:
    one = audit_run(run)
    return one, row_of(run, one.totals, by)


def _is_not_whole(audited: tuple[RunAudit, Row]) -> bool:
    return any(finding.about == "whole" for finding in audited[0].findings)


def _is_own_word(run: Run) -> bool:
    return bool(run.summary.passed) and all(check.by == "agent" for check in run.summary.checks)


def _check_members(runs: Sequence[Run], sheet: Sheet, are_all: bool) -> None:
    """Whether any run of the series is absent."""
    if runs and isinstance(runs[0], BundleRun):
        manifest = runs[0].manifest
        attempts = manifest.attempts
        if len(manifest.published) < len(attempts):
            shown = f"{len(manifest.published)} of {count(len(attempts), 'attempt')}"
            sheet.remark("whole", f"The bundle shows {shown} ({outcomes(attempts)}).")
        if removed := attempts.count(None):
            sheet.fails("whole", f"{count(removed, 'attempt')} had been removed before sealing.")
        if manifest.slice != Slice():
            sheet.remark(
                "whole", "The bundle is a slice, so what is absent from it proves nothing."
            )
    elif are_all:
        places = [
            (run.header.series, run.header.position or 0) for run in runs if not run.header.parent
        ]
        for (series_before, before), (series, position) in pairwise([(None, 0), *places]):
            first = (before if series == series_before else 0) + 1
            if series and position > first:
                which = (
                    f"run {first}" if position == first + 1 else f"runs {first} to {position - 1}"
                )
                sheet.fails("whole", f"There is a gap: the series {series} lacks {which}.")


def _check_sources(runs: Sequence[Run], sheet: Sheet) -> None:
    origins = [(run.reference, origin) for run in runs if (origin := origin_of(run))]
    for file, warning in dict.fromkeys((it.file, w) for _, it in origins for w in it.warnings):
        (sheet.fails if _LOST.search(warning) else sheet.remark)("whole", f"{file}: {warning}")
    for reference, origin in [each for each in origins if each[1].part_sha256][:_MOST_PARTS]:
        message = f"Its own lines have SHA-256 {origin.part_sha256}."
        sheet.keep(Finding(run=reference, message=message, about="files"), is_remark=True)
