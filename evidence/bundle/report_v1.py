"""Renders a bundle's report.html from the bundle's own files. Like report/v1, it is frozen.

All of it follows from the records, except the audit. Audits improve from one release to the next,
so the result is taken on the publisher's word, from a comment on the report's second line. Like a
hole's label, that line has a closed grammar and cannot carry prose.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from stillframe._core.evidence.bundle.manifest import (
    ENTRIES_FILE,
    EVENTS_FILE,
    HEADER_FILE,
    ListedAttempt,
    Manifest,
    Slice,
    format_outcomes,
)
from stillframe._core.evidence.bundle.parts import PartReader
from stillframe._core.evidence.bundle.untrusted import read_lines
from stillframe._core.evidence.report import NAME
from stillframe._core.evidence.report.v1.data import (
    ReportData,
    ReportFinding,
    ReportRun,
    get_list,
    get_text,
)
from stillframe._core.evidence.report.v1.document import DOCTYPE, render_page
from stillframe._core.evidence.report.v1.intervals import RateInterval, clustered_interval
from stillframe._core.evidence.report.v1.markup import format_count
from stillframe._core.evidence.report.v1.summary import STORY_LINKS

_Count = Annotated[int, Meta(ge=0, le=10**12)]
_Tallies = dict[str, tuple[_Count, _Count, _Count]]
_StatedFindings = list[tuple[_Count, _Count, str]]
"""Each finding's run, its step or 0, and its key in `_AUDIT_STATEMENTS`."""

_COMMENT_START = "<!-- audit "
_COMMENT_END = " -->\n"
_AUDIT_STATEMENTS = {"whole": "The record is whole", "story": ""} | STORY_LINKS
"""The tallies that the comment states. "story" only sums the checks under it."""
_UNSCORED_KINDS = ("", "free text", "error", "not answered when recorded", "not askable")


def _render_preamble(tallies: Mapping[str, tuple[int, int, int]], findings: _StatedFindings) -> str:
    """Return the report's first two lines: the doctype, and the comment that states the audit."""
    audit = json.dumps([_complete_tallies(tallies), findings], separators=(",", ":"))
    return DOCTYPE + _COMMENT_START + audit + _COMMENT_END


def render_report(folder: Path, manifest: Manifest) -> str:
    """The folder must have a report.html already, with at least its preamble."""
    runs = [_load_run(folder, attempt) for attempt in manifest.published]
    tallies, findings = _read_stated_audit(folder / NAME, len(runs))
    data = ReportData(
        runs=runs,
        notice=_render_notice(manifest),
        tallies=tallies,
        findings=[
            ReportFinding(run, step, key, f"This log does not support: “{_AUDIT_STATEMENTS[key]}”.")
            for run, step, key in findings
        ],
        rates=_compute_retest_rates(runs),
        is_partial=len(runs) < len(manifest.attempts),
        is_slice=manifest.slice != Slice(),
    )
    return "".join([_render_preamble(tallies, findings), *render_page(data)])


def _complete_tallies(tallies: Mapping[str, tuple[int, int, int]]) -> _Tallies:
    return {key: tallies.get(key, (0, 0, 0)) for key in _AUDIT_STATEMENTS}


def _read_stated_audit(path: Path, run_count: int) -> tuple[_Tallies, _StatedFindings]:
    """Drop whatever is not in the grammar. The report then renders differently, and fails."""
    line = next(read_lines(path, len(DOCTYPE)), b"")
    audit = line.removeprefix(_COMMENT_START.encode())[: -len(_COMMENT_END)]
    try:
        tallies, findings = msgspec.json.decode(audit, type=tuple[_Tallies, _StatedFindings])
    except (ValueError, RecursionError):
        tallies, findings = {}, []
    valid_findings = [
        (run, step, key)
        for run, step, key in findings
        if 0 < run <= run_count and _AUDIT_STATEMENTS.get(key)
    ]
    return _complete_tallies(tallies), valid_findings


def _read_records(path: Path, prefix: bytes = b"") -> Iterator[Any]:
    return PartReader(path.parent).read_file(path, prefix)


def _load_run(bundle: Path, attempt: ListedAttempt) -> ReportRun:
    folder = bundle / "runs" / str(attempt.run)

    def read_telemetry() -> Iterator[Any]:
        for facts in _read_records(folder / ENTRIES_FILE, b'{"type":"facts"'):
            if facts.get("topic") == "telemetry":
                yield facts.get("json")

    record = next(_read_records(folder / HEADER_FILE), None)
    outcome = attempt.outcome
    names = dict(enumerate(get_list(record, "checks")))
    return ReportRun(
        number=attempt.run or 0,
        record=record,
        passed=outcome.passed,
        ending=outcome.ending,
        exit_code=outcome.exit_code,
        steps=outcome.steps if 0 <= (outcome.steps or 0) < 10**15 else None,
        checks=[(names.get(i), check.ok, check.by) for i, check in enumerate(outcome.checks)],
        events=lambda: _read_records(folder / EVENTS_FILE),
        telemetry=read_telemetry,
    )


def _render_notice(manifest: Manifest) -> str:
    attempts = manifest.attempts
    holes = sum(manifest.hidden.values())
    omissions = f"It has {format_count(holes, 'hole')}." if holes else "It has no holes."
    if manifest.slice != Slice():
        omissions += " It is a slice: EVIDENCE.md gives the bounds."
    return (
        f"<p><b>Published evidence.</b> The seal lists {format_count(len(attempts), 'attempt')} "
        f"({format_outcomes(attempts)}), and this report shows {len(manifest.published):,}. "
        f"{omissions}</p><p>To check it, run <code>stillframe verify . --expect ROOT"
        "</code> in its folder, with the root that the author announced. This file claims "
        f"<code>{manifest.root}</code>.</p>"
    )


def _compute_retest_rates(runs: Iterable[ReportRun]) -> list[tuple[str, RateInterval]]:
    """How often each retest agreed. A series is clustered by run, and a single run by step."""
    by_name = defaultdict[str, list[list[bool]]](list)
    for run in runs:
        if run.is_retest:
            name = get_text(run.record, "header.series") or run.name
            by_name[name].append(_list_agreements(run))
    rates = []
    for name, by_run in by_name.items():
        clusters = by_run if len(by_run) > 1 else [[agreed] for agreed in by_run[0]]
        if rate := clustered_interval((sum(cluster), len(cluster)) for cluster in clusters):
            rates.append((name, rate))
    return rates


def _list_agreements(retest: ReportRun) -> list[bool]:
    """Whether it agreed at each step that was scored, unless a hole hides the score."""
    kinds = (get_text(event, "data.retest.kind") for event in retest.events())
    return [kind == "agreed" for kind in kinds if kind not in _UNSCORED_KINDS and "⟦" not in kind]
