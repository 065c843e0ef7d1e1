"""The rows of a list of runs: their cells, and how they are filtered and sorted."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stillframe._core.evidence.analysis.series import whose_verdict
from stillframe._core.evidence.analysis.totals import add_known
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_brief import Brief
from stillframe._core.evidence.run_table import RunRow, make_row
from stillframe._core.evidence.step_index.briefs import read_brief
from stillframe.display import format_outcome, format_timestamp, format_tokens
from stillframe.tui import styles
from stillframe.tui.progress_run import ProgressRun
from stillframe.tui.styles import TextPart

_MAX_CELL_LENGTH = 200
_MIN_ID_PREFIX_LENGTH = 6
_UNREAD = "…", styles.FAINT


def find_shared_prefix(runs: Sequence[Run]) -> str:
    """The name of the series and a slash, if all the runs are of one. A list leaves it out."""
    series = {run.header.label.rpartition("/")[0] for run in runs}
    return f"{series.pop()}/" if len(series) == 1 < len(runs) else ""


class TableRows:
    """A run's outcome is known at once. Its task, answer and tokens have to be read."""

    def __init__(self) -> None:
        self.rows: dict[Run, RunRow] = {}
        self.devices: dict[Run, str] = {}

    def read(self, run: Run, on_progress: Callable[[str], None]) -> None:
        """This is called in the background."""
        source = run.with_picture_urls() if isinstance(run, FileRun) else run
        try:
            brief = read_brief(source, ProgressRun(source, on_progress).events())
            row = make_row(source, brief)
            provenance = source.provenance()
            self.devices[run] = provenance.device or provenance.cpu or provenance.platform or ""
        except (StillframeError, OSError, ValueError):  # Opening the run tells the user why.
            logger.debug("Cannot read %s", run.header.label, exc_info=True)
            row = make_row(source, Brief(Attempt()))
        self.rows[run] = row

    def get_cells(self, run: Run, *, is_wide: bool) -> list[TextPart]:
        """All but the run's name."""
        summary, row = run.summary, self.rows.get(run)
        sign, style = styles.OUTCOME_SIGNS[summary.passed]
        verdict = self._describe_verdict(run)
        whose = whose_verdict(summary) or ("" if is_wide else verdict)
        return [
            one_line(row.task or row.task_id or "", _MAX_CELL_LENGTH) if row else _UNREAD,
            one_line(row.answer or "", _MAX_CELL_LENGTH) if row else _UNREAD,
            (f"{sign} {verdict}" if is_wide else sign, style),
            (whose, "" if is_wide else style),
            "" if summary.steps is None else f"{summary.steps:,}",
            _format_short_duration(row.seconds if row else summary.seconds),
            (format_tokens(_total_tokens(row)) or "") if row else _UNREAD,
            (summary.model or "").rpartition("/")[2],
            ((format_timestamp(run.header.started) or "")[:16], styles.FAINT),
        ]

    def find_empty_columns(self, runs: Sequence[Run]) -> set[str]:
        """The titles of those that no run has a value for."""
        filled: dict[str, Iterable[object]] = {
            "Steps": (run.summary.steps for run in runs),
            "Model": (run.summary.model for run in runs),
            "Started": (run.header.started for run in runs),
        }
        if len(self.rows) >= len(runs):
            rows = list(self.rows.values())
            filled["Time"] = (row.seconds for row in rows)
            filled["Tokens"] = (_total_tokens(row) for row in rows)
        return {title for title, values in filled.items() if not any(values)}

    def filter(self, runs: Iterable[Run], text: str) -> list[Run]:
        """Keep the runs that have all the words, and none of those that begin with a minus."""
        words = text.lower().split()
        unwanted = [word[1:] for word in words if word.startswith("-") and word != "-"]
        wanted = [word for word in words if not word.startswith("-")]

        def passes(run: Run) -> bool:
            known = self._list_words(run)
            has_all = all(it in known or _is_id_prefix(it, run) for it in wanted)
            return has_all and not any(it in known for it in unwanted)

        return list(filter(passes, runs) if words else runs)

    def sort(self, runs: Sequence[Run], column: str, *, is_reversed: bool) -> list[Run]:
        """Runs whose value is not known come last, in either direction."""
        values = {run: self._get_value(run, column) for run in runs}
        known = [run for run in runs if values[run] is not None]
        known.sort(key=values.__getitem__, reverse=is_reversed)
        return known + [run for run in runs if values[run] is None]

    def _get_value(self, run: Run, column: str) -> Any:
        row, summary = self.rows.get(run), run.summary
        match column:
            case "task":
                return row.task.casefold() if row and row.task else None
            case "answer":
                return row.answer.casefold() if row and row.answer else None
            case "verdict":
                return (False, None, True).index(summary.passed), whose_verdict(summary) or ""
            case "steps":
                return summary.steps
            case "time":
                return row.seconds if row else summary.seconds
        return _total_tokens(row) if row else None

    def _describe_verdict(self, run: Run) -> str:
        row = self.rows.get(run)
        if run.summary.ending == "exited" and run.summary.passed is None:
            return (row and row.unjudged_as != "no verdict" and row.unjudged_as) or "unjudged"
        return format_outcome(run.summary).partition(" (")[0]

    def _list_words(self, run: Run) -> str:
        header, summary, row = run.header, run.summary, self.rows.get(run)
        words = [header.label, header.series, summary.model, self.devices.get(run)]
        words += [
            self._describe_verdict(run),
            whose_verdict(summary),
            format_timestamp(header.started),
        ]
        if row:
            words += [row.task_id, row.task, row.answer, row.verdict]
        return " ".join(filter(None, words)).lower()


def _is_id_prefix(word: str, run: Run) -> bool:
    """A short number would be the start of many ids by chance."""
    return len(word) >= _MIN_ID_PREFIX_LENGTH and run.header.id.startswith(word)


def _total_tokens(row: RunRow) -> int | None:
    return add_known(row.input_tokens, row.output_tokens)


def _format_short_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1000:
        return f"{seconds:.1f} s" if seconds < 99.9 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5900 else f"{seconds / 3600:.1f} h"
