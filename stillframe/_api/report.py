"""Runs as one HTML file that opens offline. See docs/report.md."""

from collections.abc import Iterator, Sequence

import msgspec

from stillframe._core.evidence.analysis.statistics import Rate
from stillframe._core.evidence.audit import files
from stillframe._core.evidence.audit.claims import read_claim_files
from stillframe._core.evidence.audit.many_runs import audit_runs
from stillframe._core.evidence.audit.results import Results
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.report.v1.data import ReportData, ReportFinding, ReportRun
from stillframe._core.evidence.report.v1.document import DOCTYPE, render_page
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store, StoredRun
from stillframe._core.replay.retest import store as retest_store

_PRIVATE = (
    "<p><b>Not redacted.</b> This file holds what was recorded. To share a run, use "
    "<code>stillframe publish --html</code>.</p>"
)
_OF_A_BUNDLE = (
    "<p><b>Made from a bundle,</b> with its holes. This file is no part of it, so "
    "<code>stillframe verify</code> does not cover it.</p>"
)


def html(runs: Sequence[Run], store: Location = None) -> Iterator[str]:
    """The report in pieces, with the retests that the store has of these runs."""
    sheet, first = Results(), runs[0]
    bundle = first if isinstance(first, BundleRun) else None
    files.check_stored(runs, sheet)
    claims = []
    if bundle and files.check_bundle(bundle.bundle, sheet):
        are_all = len(runs) == len(bundle.manifest.published)
        claims = read_claim_files([bundle.bundle / "claims.toml"] * are_all)
    audit = audit_runs(runs, sheet, claims=claims, are_all=len(runs) > 1)
    numbers = {run.reference: number for number, run in enumerate(runs, 1)}
    tallies = {key: (it.held, it.failed, it.unchecked) for key, it in audit.tallies.items()}
    if audit.answers["numbers"] == "cannot be checked":
        tallies["numbers"] = 0, 0, audit.tallies["numbers"].unchecked
    yield DOCTYPE
    yield from render_page(
        ReportData(
            runs=[_shown(number, run) for number, run in enumerate(runs, 1)],
            notice=_OF_A_BUNDLE if bundle else _PRIVATE,
            tallies=tallies,
            findings=[
                ReportFinding(numbers.get(it.run or "", 0), it.step or 0, it.about, it.message)
                for it in audit.findings
            ],
            rates=list(_rates(runs, Store(store))),
            has_holes=bool(bundle),
            is_slice=bool(bundle and bundle.manifest.slice != Slice()),
        )
    )


def _shown(number: int, run: Run) -> ReportRun:
    summary = run.summary
    provenance = [None, *run.facts("provenance")][-1]
    record = {"model": summary.model, "seconds": summary.seconds, "provenance": provenance}
    return ReportRun(
        number=number,
        record=record | {"header": msgspec.to_builtins(run.header)},
        passed=summary.passed,
        ending=summary.ending,
        exit_code=summary.exit_code,
        steps=summary.steps,
        checks=[(check.name, check.ok, check.by) for check in summary.checks],
        events=lambda: map(msgspec.to_builtins, run.events()),
        telemetry=lambda: run.facts("telemetry"),
    )


def _rates(runs: Sequence[Run], store: Store) -> Iterator[tuple[str, Rate]]:
    retests = [run for run in runs if run.header.parent or isinstance(run, BundleRun)]
    if isinstance(runs[0], StoredRun):
        retests += retest_store.find_retests(store, runs)
    for report in retest_store.load_reports(retests, runs):
        yield from ((row.model, row.agreement) for row in report.models if row.agreement)
