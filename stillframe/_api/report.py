"""Runs as one HTML file that opens offline. See docs/report.md."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from stillframe._core.evidence.analysis.paired_series import pair_series
from stillframe._core.evidence.audit import files
from stillframe._core.evidence.audit.claims import read_claim_files
from stillframe._core.evidence.audit.format import format_answer, format_counts, rate_rows
from stillframe._core.evidence.audit.many_runs import Audit, audit_runs
from stillframe._core.evidence.audit.registry import built_in_checks
from stillframe._core.evidence.audit.results import QUESTIONS, Finding, Results, question_of
from stillframe._core.evidence.base.parallel import reduced_gc
from stillframe._core.evidence.bundle.manifest import Manifest
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.events import Event, Image
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.report.page import format_block, render_page
from stillframe._core.evidence.report.records import RecordSpool, RunWriter, encode_json, open_spool
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_table import RowReader, lacks_responses
from stillframe._core.evidence.store import Location, Store, StoredRun
from stillframe._core.replay.diff import diff_steps
from stillframe._core.replay.retest.store import find_retests


class Against(NamedTuple):
    """What a report's runs are compared with."""

    runs: Sequence[Run]
    names: tuple[str, str]
    """What the two sides are called."""


def html(
    runs: Sequence[Run],
    store: Location = None,
    *,
    step: int | None = None,
    against: Against | None = None,
) -> Iterator[str]:
    """The report in pieces, with an audit, and with the retests that the store has of these runs.

    It opens at `step` of its first run, or else beside `against`.
    """
    others = list(against.runs) if against else []
    shown = [*runs, *others]
    if stored := [run for run in shown if isinstance(run, StoredRun)]:
        ids = {run.header.id for run in shown}
        shown += [run for run in find_retests(Store(store), stored) if run.header.id not in ids]
    with open_spool() as spool:
        listing = _Listing(spool, shown)
        with reduced_gc():
            # A retest repeats its run's pages and prompts, so an audit would take it for a copy.
            audit = _audit([run for run in runs if not _is_retest(run)] or runs, listing)
            listing.read_the_rest()
        index = {
            "runs": listing.list_runs(),
            "bundle": _only_manifest(shown),
            "audit": _describe_audit(audit, shown),
            "start": f"#run-1-step-{step}" if step else None,
        }
        if against:
            index |= _compare(runs, against, step, index["runs"])
        yield render_page().decode()
        yield format_block("index", encode_json(index, has_holes=True)).decode()
        yield from spool.read()


class _Listing:
    """Writes each run and makes its row as its events go by, so that it is read only once."""

    def __init__(self, spool: RecordSpool, runs: Sequence[Run]) -> None:
        self._spool = spool
        self._runs = runs
        self._numbers = {id(run): number for number, run in enumerate(runs, 1)}
        self._listed: dict[int, dict[str, Any]] = {}

    def observe(self, run: Run, events: Iterable[Event]) -> Iterator[Event]:
        number = self._numbers[id(run)]
        load_image = run.load_image if isinstance(run, FileRun) else _as_it_is
        writer = RunWriter(self._spool, number, isinstance(run, BundleRun), load_image)
        reader = RowReader(run)
        yield from writer.observe(reader.observe(events))
        writer.write_entries(run.with_picture_urls() if isinstance(run, FileRun) else run)
        summary = run.summary
        header = asdict(run.header) | {"taps": None, "origin": _origin(run)}
        record = {
            "header": header,
            "checks": [check.name for check in summary.checks],
            "provenance": [None, *run.facts("provenance")][-1],
        }
        outcome = {
            "passed": summary.passed,
            "ending": summary.ending,
            "exit_code": summary.exit_code,
            "checks": [{"ok": check.ok, "by": check.by} for check in summary.checks],
        }
        fields = {"record": record, "outcome": outcome, "row": reader.row()}
        fields |= {"uncaptured": summary.uncaptured, "is_slice": lacks_responses(run)}
        self._listed[number] = {name: _raw(value, run) for name, value in fields.items()}

    def read_the_rest(self) -> None:
        for number, run in enumerate(self._runs, 1):
            if number not in self._listed:
                for _ in self.observe(run, run.events()):
                    pass

    def list_runs(self) -> list[dict[str, Any]]:
        return [self._listed[number] for number in sorted(self._listed)]


def _only_manifest(runs: Sequence[Run]) -> Manifest | None:
    """That of the bundle which all the runs are from, if there is one."""
    manifests = [run.manifest if isinstance(run, BundleRun) else None for run in runs]
    return manifests[0] if all(it == manifests[0] for it in manifests) else None


def _as_it_is(image: Image) -> Image:
    return image


def _origin(run: Run) -> str:
    return run.sealed_origin if isinstance(run, BundleRun) else run.header.origin


def _is_retest(run: Run) -> bool:
    return _origin(run) == "retest"


def _raw(value: Any, run: Run | None) -> msgspec.Raw:
    """A value with text from a run. Only in that of a bundle is a hole a hole."""
    return msgspec.Raw(encode_json(value, has_holes=isinstance(run, BundleRun)))


def _audit(runs: Sequence[Run], listing: _Listing) -> Audit:
    results, first = Results(), runs[0]
    files.check_stored(runs, results)
    claims = []
    if isinstance(first, BundleRun) and files.check_bundle(first.bundle, results):
        are_all = len(runs) == len(first.manifest.published)
        claims = read_claim_files([first.bundle / "claims.toml"] * are_all)
    # In a whole store, the runs of one series need not follow one another.
    is_one_series = len(runs) > 1 and len({run.header.series for run in runs}) == 1
    are_all = is_one_series or (len(runs) > 1 and isinstance(first, FileRun))
    return audit_runs(runs, results, claims=claims, are_all=are_all, observe=listing.observe)


def _describe_audit(audit: Audit, runs: Sequence[Run]) -> msgspec.Raw:
    numbers = {run.reference: number for number, run in reversed(list(enumerate(runs, 1)))}

    def locate(finding: Finding) -> dict[str, Any]:
        number = numbers.get(finding.run or "")
        where = "" if number or not finding.where else f"{finding.where}: "
        return {"run": number, "step": finding.step, "message": where + finding.message}

    answers = [
        {
            "question": question,
            "wording": wording,
            "verdict": audit.answers[question],
            "text": format_answer(question, audit),
            "is_partial": audit.answers[question] == "cannot be checked"
            or bool(audit.coverage[question].unchecked),
        }
        for question, wording in QUESTIONS.items()
    ]
    checks = [
        {"description": it.description, "verdict": tally.verdict, "counts": format_counts(tally)}
        for it in built_in_checks()
        if question_of(it.name) == "story" and format_counts(tally := audit.tallies[it.name])
    ]
    fields = {
        "answers": answers,
        "checks": checks,
        "findings": list(map(locate, audit.findings)),
        "finding_count": sum(group.count for group in audit.summary),
        "remarks": list(map(locate, audit.remarks)),
        "figures": list(rate_rows(audit)),
        "rate": audit.figures.rate,
        "unjudged": audit.unjudged,
    }
    return _raw(fields, runs[0])


def _compare(
    runs: Sequence[Run], against: Against, step: int | None, listed: Any
) -> dict[str, Any]:
    """Two runs are compared step by step, and two series task by task, both as `diff` does."""
    if len(runs) == len(against.runs) == 1:
        steps = {}
        for it in diff_steps(runs[0], against.runs[0]):
            sides = [text or "nothing" for text in (it.first, it.second)]
            is_same = None if it.not_compared else not it.decision_differs
            why = it.not_compared or (sides[0] if is_same else ", against ".join(sides))
            steps[it.step] = {"is_same": is_same, "why": why}
        return {
            "comparison": {"first": 1, "second": 2, "steps": _raw(steps, runs[0])},
            "start": f"#compare-1-2-step-{step}" if step else "#compare-1-2",
        }
    first, second = against.names
    for fields, name in zip(listed, [first] * len(runs) + [second] * len(against.runs)):  # noqa: B905
        fields["group"] = _raw(name, None)
    result = pair_series(runs, against.runs)
    paired = asdict(result) | {"tasks": None, "first": first, "second": second}
    paired["by_label"] = sum(task.by_label for task in result.tasks)
    paired["unpaired"] = len(result.unpaired_first) + len(result.unpaired_second)
    return {"paired": _raw(paired, None), "title": _raw(f"{first} and {second}", None)}
