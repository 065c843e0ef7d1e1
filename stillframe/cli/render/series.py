"""What `show` prints for a series."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from stillframe._core.evidence.analysis.series import SeriesFigures, Spread, series_figures
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import CHECKED_BY
from stillframe._core.evidence.run import Run
from stillframe.cli.output import progress, show, show_json, show_table
from stillframe.cli.render.format import format_duration, run_fields, run_rows, totals_line


def show_series_json(name: str, runs: Sequence[Run]) -> None:
    figures, run_totals = series_figures(progress(runs, "Reading"))
    run_objects = (
        run_fields(run) | {"totals": totals} for run, totals in zip(runs, run_totals, strict=True)
    )
    events = (
        asdict(event) | {"kind": event.kind, "run": run.reference}
        for run in runs
        for event in run.events()
    )
    show_json({"series": name} | asdict(figures) | {"runs": run_objects, "events": events})


def show_series(name: str, runs: Sequence[Run]) -> None:
    figures, _ = series_figures(progress(runs, "Reading"))
    off = figures.off_the_recording
    passed = f"{figures.passed} of {count(len(runs) - off, 'run')} passed"
    apart = f", and {off} more went off the recording" if off else ""
    show(f"{name}: {passed}{apart}. {totals_line(figures.totals)}")
    show_table(figure_rows(figures), indent="  ")
    show()
    show_table(run_rows(runs))


def _format_spread(spread: Spread, unit: str) -> str:
    return ", ".join(f"{name} {value:.2f}{unit}" for name, value in asdict(spread).items())


def figure_rows(figures: SeriesFigures) -> Iterator[tuple[str, str]]:
    for check in figures.checks:
        yield f"check {check.name}", f"{check.passed}/{check.run_count} ({CHECKED_BY[check.by]})"
    if figures.seconds:
        yield "run time", _format_spread(figures.seconds, " s")
    if figures.time_shares:
        yield (
            "time spent",
            ", ".join(f"{k} {share:.0%}" for k, share in figures.time_shares.items()),
        )
    if figures.tokens_per_second:
        yield "tokens a second", _format_spread(figures.tokens_per_second, "")
    for name, half in zip(("first half", "second half"), figures.halves or (), strict=False):
        median = format_duration(half.median_seconds) or "-"
        yield name, f"{half.passed}/{half.run_count} passed, median {median}"
    for name, change, unit in (
        ("battery", figures.battery, "%"),
        ("temperature", figures.temperature, " °C"),
    ):
        yield name, f"{change.start:g}{unit} to {change.end:g}{unit}" if change else "unavailable"
