"""The recipe of a bundle's report.html.

All of it follows from the bundle's records, but for the audit. That improves from one release to
the next, so its result is the publisher's word, on the report's second line. Like a hole's label,
it is in a closed grammar and cannot carry prose.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from stillframe._core.evidence.analysis.statistics import Rate, clustered
from stillframe._core.evidence.bundle.manifest import (
    ENTRIES,
    EVENTS,
    HEADER,
    Listed,
    Manifest,
    Slice,
    outcomes,
)
from stillframe._core.evidence.bundle.reading import lines, loaded
from stillframe._core.evidence.report import NAME
from stillframe._core.evidence.report.v1 import DOCTYPE, page
from stillframe._core.evidence.report.v1.markup import counted
from stillframe._core.evidence.report.v1.subject import Found, Shown, Subject, items, text
from stillframe._core.evidence.report.v1.summary import LINKS

_Count = Annotated[int, Meta(ge=0, le=10**12)]
_Tallies = dict[str, tuple[_Count, _Count, _Count]]
_Places = list[tuple[_Count, _Count, str]]

_OPEN, _CLOSE = "<!-- audit ", " -->\n"
_TESTS = {"whole": "The record is whole", "story": ""} | LINKS
_UNSCORED = ("", "free text", "error", "not answered when recorded")
_NOTE = (
    '<p class="dim">This section is the publisher’s word, which <code>verify</code> does not work '
    "out again. <code>stillframe audit .</code> does, and explains each finding.</p>"
)


def first_lines(tallies: Mapping[str, tuple[int, int, int]], found: _Places) -> str:
    """Each finding is its run, its step or 0, and what it is about."""
    stated = {key: tallies.get(key, (0, 0, 0)) for key in _TESTS}, found
    return DOCTYPE + _OPEN + json.dumps(stated, separators=(",", ":")) + _CLOSE


def report(folder: Path, manifest: Manifest) -> str:
    runs = [_shown(folder / "runs" / str(it.run), it) for it in manifest.published]
    tallies, places = _stated(folder / NAME, len(runs))
    subject = Subject(
        runs=runs,
        notice=_notice(manifest),
        tallies=tallies,
        findings=[
            Found(run, step, about, f"This log does not support: “{_TESTS[about]}”.")
            for run, step, about in places
        ],
        audit_note=_NOTE,
        rates=_rates(runs),
        has_holes=True,
        is_part=len(runs) < len(manifest.attempts),
        is_slice=manifest.slice != Slice(),
    )
    return "".join([first_lines(tallies, places), *page(subject)])


def _stated(path: Path, runs: int) -> tuple[_Tallies, _Places]:
    """What is not in the grammar is dropped, so that the report then differs from its recipe's."""
    line = next(lines(path, len(DOCTYPE)), b"").removeprefix(_OPEN.encode())
    try:
        tallies, places = msgspec.json.decode(line[: -len(_CLOSE)], type=tuple[_Tallies, _Places])
    except (ValueError, RecursionError):
        tallies, places = {}, []
    kept = [it for it in places if 0 < it[0] <= runs and _TESTS.get(it[2])]
    return {key: tallies.get(key, (0, 0, 0)) for key in _TESTS}, kept


def _records(path: Path, start: bytes = b"") -> Iterator[Any]:
    return (loaded(line, path) for line in lines(path) if line.startswith(start))


def _shown(folder: Path, attempt: Listed) -> Shown:
    def telemetry() -> Iterator[Any]:
        facts = _records(folder / ENTRIES, b'{"type":"facts"')
        return (it.get("json") for it in facts if it.get("topic") == "telemetry")

    record, outcome = next(_records(folder / HEADER), None), attempt.outcome
    names = dict(enumerate(items(record, "checks")))
    return Shown(
        number=attempt.run or 0,
        record=record,
        passed=outcome.passed,
        ending=outcome.ending,
        exit_code=outcome.exit_code,
        steps=outcome.steps if 0 <= (outcome.steps or 0) < 10**15 else None,
        checks=[(names.get(at), it.ok, it.by) for at, it in enumerate(outcome.checks)],
        events=lambda: _records(folder / EVENTS),
        telemetry=telemetry,
    )


def _notice(manifest: Manifest) -> str:
    attempts, holes = manifest.attempts, sum(manifest.hidden.values())
    hidden = f"It has {counted(holes, 'hole')}." if holes else "It has no holes."
    sliced = " It is a slice: EVIDENCE.md gives the bounds." * (manifest.slice != Slice())
    return (
        f"<p><b>Published evidence.</b> The seal lists {counted(len(attempts), 'attempt')} "
        f"({outcomes(attempts)}), and this report shows {len(manifest.published):,}. "
        f"{hidden}{sliced}</p><p>To check it, run <code>stillframe verify . --expect ROOT"
        "</code> in its folder, with the root that the author announced. This file claims "
        f"<code>{manifest.root}</code>.</p>"
    )


def _rates(runs: Iterable[Shown]) -> list[tuple[str, Rate]]:
    """Of the runs that are retests. A series is clustered by run, and a lone run by step."""
    by_name = defaultdict[str, list[list[bool]]](list)
    for run in runs:
        if run.is_retest:
            kinds = (text(event, "data.retest.kind") for event in run.events())
            marks = [
                kind == "agreed" for kind in kinds if kind not in _UNSCORED and "⟦" not in kind
            ]
            by_name[text(run.record, "header.series") or run.name].append(marks)
    rates = []
    for name, each in by_name.items():
        groups = each if len(each) > 1 else [[mark] for mark in each[0]]
        if rate := clustered((sum(group), len(group)) for group in groups):
            rates.append((name, rate))
    return rates
