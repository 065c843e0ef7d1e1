"""What `show` prints for a series."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import asdict

from stillframe._core.evidence.analysis.attempts import attempt_of
from stillframe._core.evidence.analysis.series import series_figures
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_brief import Brief, load_brief
from stillframe._core.evidence.run_table import lacks_responses
from stillframe.cli.output import progress, show, show_json, show_table
from stillframe.cli.render.json_fields import attempt_fields, run_fields
from stillframe.cli.render.run_list import show_runs
from stillframe.display import figure_rows, format_passes, totals_line


def show_series_json(name: str, runs: Sequence[Run]) -> None:
    figures, run_totals = series_figures(progress(runs, "Reading"))
    run_objects = (
        run_fields(run) | attempt_fields(run) | {"totals": totals}
        for run, totals in zip(runs, run_totals, strict=True)
    )
    events = (
        msgspec.to_builtins(event) | {"kind": event.kind, "run": run.reference}
        for run in runs
        for event in run.events()
    )
    show_json({"series": name} | asdict(figures) | {"runs": run_objects, "events": events})


def show_series(name: str, runs: Sequence[Run]) -> None:
    figures, run_totals = series_figures(progress(runs, "Reading"))
    show(f"{name}: {format_passes([run.summary for run in runs])}. {totals_line(figures.totals)}")
    show_table(figure_rows(figures), indent="  ")
    show()
    show_runs(runs, list(map(_find_brief, runs, run_totals)))


def _find_brief(run: Run, totals: Totals) -> Brief:
    source = run.with_picture_urls() if isinstance(run, FileRun) else run
    tokens = () if lacks_responses(run) else (totals.input_tokens, totals.output_tokens)
    return load_brief(run) or Brief(attempt_of(source), *tokens)
