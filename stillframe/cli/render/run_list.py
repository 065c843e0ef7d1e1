"""The table of runs that `ls` and `show SERIES` print."""

import shutil
import sys
import time
from collections.abc import Sequence

from stillframe._core.evidence.analysis.series import whose_verdict
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_brief import Brief, load_brief
from stillframe._core.evidence.store import StoredRun
from stillframe.cli.output import show_table
from stillframe.display import (
    PARTLY_CAPTURED,
    format_checks,
    format_duration,
    format_outcome,
    format_timestamp,
    format_tokens,
)

_TITLES = "ID", "NAME", "STARTED", "OUTCOME", "BY", "CHECKS", "STEPS", "TIME", "TOKENS", "MODEL"
_DROPPED_FIRST = "MODEL", "CHECKS", "ID", "STARTED", "TOKENS", "BY"
_MIN_TEXT_WIDTH = 44
_PIPED_TEXT_WIDTH = 100
"""These two are of the task and the answer together."""
_READING_SECONDS = 0.25
_UNREAD = "…"


def find_briefs(runs: Sequence[Run]) -> list[Brief | None]:
    """A recorded run has its brief. Others are read, the newest first, but only for a moment."""
    briefs = list(map(load_brief, runs))
    deadline = time.process_time() + _READING_SECONDS
    for index in reversed(range(len(runs))):
        if briefs[index] is None and time.process_time() < deadline:
            briefs[index] = _read_if_quick(runs[index])
    return briefs


def _read_if_quick(run: Run) -> Brief | None:
    from stillframe._core.evidence.step_index import briefs, stored  # Slow to import.

    try:
        if isinstance(run, StoredRun) and stored.is_worth_indexing(run):
            return briefs.read_from_index(run)
        return (
            None
            if stored.is_long(run.summary) and not isinstance(run, StoredRun)
            else briefs.read_brief(run)
        )
    except (StillframeError, OSError, ValueError):  # `show` tells the user why.
        logger.debug("Cannot read %s", run.header.label, exc_info=True)
        return None


def show_runs(runs: Sequence[Run], briefs: Sequence[Brief | None]) -> None:
    """A terminal gets the columns that fit beside the task and the answer. A pipe gets them all."""
    rows = [_list_cells(run, brief) for run, brief in zip(runs, briefs, strict=True)]
    columns = {title: [row[at] for row in rows] for at, title in enumerate(_TITLES)}
    room = _drop_columns(columns) if sys.stdout.isatty() else _PIPED_TEXT_WIDTH
    tasks = [(it.attempt.task or it.attempt.task_id) if it else _UNREAD for it in briefs]
    answers = [it.attempt.answer if it else _UNREAD for it in briefs]
    columns["TASK"] = [one_line(text or "", room * 3 // 5) or None for text in tasks]
    room -= _measure("TASK", columns["TASK"])
    columns["ANSWER"] = [one_line(text or "", room) or None for text in answers]
    show_table([list(columns), *zip(*columns.values(), strict=True)])


def _drop_columns(columns: dict[str, list[str | None]]) -> int:
    """Return the room that is left for the task and the answer."""

    def find_room() -> int:
        taken = sum(_measure(title, cells) + 2 for title, cells in columns.items())
        return shutil.get_terminal_size().columns - taken - 2

    for title in [title for title, cells in columns.items() if not any(cells)]:
        del columns[title]
    names = columns.get("NAME", [None])
    for title in _DROPPED_FIRST:
        is_needed = title == "ID" and not all(names)
        if find_room() < _MIN_TEXT_WIDTH and not is_needed:
            columns.pop(title, None)
    return max(find_room(), _MIN_TEXT_WIDTH // 2)


def _measure(title: str, cells: Sequence[str | None]) -> int:
    return max(len(cell or "") for cell in (title, *cells))


def _list_cells(run: Run, brief: Brief | None) -> tuple[str | None, ...]:
    header, summary = run.header, run.summary
    in_series = f"{header.series}/{header.position}" if header.series else None
    return (
        header.id or None,
        ", ".join(filter(None, (header.name, in_series))) or None,
        format_timestamp(header.started),
        format_outcome(summary) + (f", {PARTLY_CAPTURED}" if summary.uncaptured else ""),
        whose_verdict(summary),
        format_checks(summary),
        None if summary.steps is None else str(summary.steps),
        format_duration(summary.seconds),
        format_tokens(brief.tokens) if brief else _UNREAD,
        summary.model and one_line(summary.model.rpartition("/")[2], 40),
    )
