"""What `show` prints for a series."""

from collections.abc import Sequence

from msgspec.structs import asdict

from stillframe._core.evidence.analysis.series import series_figures
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe.cli.output import progress, show, show_json, show_table
from stillframe.cli.render.json_fields import run_fields
from stillframe.display import figure_rows, run_rows, totals_line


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
