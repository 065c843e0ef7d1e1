"""What `show` prints for a series."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from stillframe._core.evidence.analysis.series import SeriesFigures, Spread, series_figures
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import CHECKED_BY
from stillframe._core.evidence.run import Run
from stillframe.cli.output import progress, show, show_json, show_table
from stillframe.cli.render.format import duration, run_fields, run_rows, totals_line


def as_json(name: str, runs: Sequence[Run]) -> None:
    whole, totals = series_figures(progress(runs, "Reading"))
    each = (run_fields(run) | {"totals": its} for run, its in zip(runs, totals, strict=True))
    events = (
        asdict(e) | {"kind": e.kind, "run": run.reference} for run in runs for e in run.events()
    )
    show_json({"series": name} | asdict(whole) | {"runs": each, "events": events})


def as_text(name: str, runs: Sequence[Run]) -> None:
    whole, _ = series_figures(progress(runs, "Reading"))
    off = whole.off_the_recording
    passed = f"{whole.passed} of {count(len(runs) - off, 'run')} passed"
    apart = f", and {off} more went off the recording" if off else ""
    show(f"{name}: {passed}{apart}. {totals_line(whole.totals)}")
    show_table(rows(whole), indent="  ")
    show()
    show_table(run_rows(runs))


def _spread(spread: Spread, unit: str) -> str:
    return ", ".join(f"{name} {value:.2f}{unit}" for name, value in asdict(spread).items())


def rows(whole: SeriesFigures) -> Iterator[tuple[str, str]]:
    for check in whole.checks:
        yield f"check {check.name}", f"{check.passed}/{check.run_count} ({CHECKED_BY[check.by]})"
    if whole.seconds:
        yield "run time", _spread(whole.seconds, " s")
    if whole.time_shares:
        yield "time spent", ", ".join(f"{k} {share:.0%}" for k, share in whole.time_shares.items())
    if whole.tokens_per_second:
        yield "tokens a second", _spread(whole.tokens_per_second, "")
    for name, half in zip(("first half", "second half"), whole.halves or (), strict=False):
        yield (
            name,
            f"{half.passed}/{half.run_count} passed, median {duration(half.median_seconds) or '-'}",
        )
    for name, change, unit in (
        ("battery", whole.battery, "%"),
        ("temperature", whole.temperature, " °C"),
    ):
        yield name, f"{change.start:g}{unit} to {change.end:g}{unit}" if change else "unavailable"
