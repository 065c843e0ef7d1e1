"""Where an unfinished retest keeps its answers, which quote its runs and so go when one does."""

from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

FOLDER = "retests"
_RUNS = ".runs"


def claim(answers: Path, runs: Iterable[str]) -> None:
    """Note the ids of the runs, before any answer is written."""
    answers.parent.mkdir(0o700, exist_ok=True)
    answers.with_suffix(_RUNS).write_text("\n".join(runs), "ascii", "replace")


def discard(answers: Path) -> None:
    """With SQLite's own files. The list of runs goes last, so that nothing is left unlisted."""
    for suffix in "-wal", "-journal", "", _RUNS:
        answers.with_name(answers.name + suffix).unlink(missing_ok=True)


def forget(store: Path, runs: Set[str]) -> None:
    for listed in (store / FOLDER).glob(f"*{_RUNS}"):
        with suppress(FileNotFoundError):  # Its retest has just ended.
            if not runs.isdisjoint(listed.read_text("ascii", "replace").split()):
                discard(listed.with_suffix(""))
