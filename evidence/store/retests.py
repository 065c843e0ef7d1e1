"""The answer caches of unfinished retests. A cache quotes its runs, so it is deleted with them."""

from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

RETESTS_FOLDER = "retests"
_RUN_LIST_SUFFIX = ".runs"


def register_cache(cache: Path, run_ids: Iterable[str]) -> None:
    """Write down which runs a cache will quote. Call it before any answer is stored."""
    cache.parent.mkdir(0o700, exist_ok=True)
    cache.with_suffix(_RUN_LIST_SUFFIX).write_text("\n".join(run_ids), "ascii", "replace")


def delete_cache(cache: Path) -> None:
    """Delete a cache and SQLite's files. Its list of runs goes last, so none is left unlisted."""
    for suffix in "-wal", "-journal", "", _RUN_LIST_SUFFIX:
        cache.with_name(cache.name + suffix).unlink(missing_ok=True)


def delete_caches_of(store: Path, run_ids: Set[str]) -> None:
    """Delete each cache that quotes one of these runs."""
    for run_list in (store / RETESTS_FOLDER).glob(f"*{_RUN_LIST_SUFFIX}"):
        with suppress(FileNotFoundError):  # Its retest has just ended.
            if not run_ids.isdisjoint(run_list.read_text("ascii", "replace").split()):
                delete_cache(run_list.with_suffix(""))
