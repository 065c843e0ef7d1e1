"""Opens the runs that a name or a path stands for, wherever they are. Nothing is stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from stillframe._api.find import AnyPath, TargetKind, kind_of
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.lookup import find_runs, is_series
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store


class OpenRuns(NamedTuple):
    reference: str
    runs: Sequence[Run]
    is_series: bool

    def one(self) -> Run:
        """The run. Of a folder that holds others too, that is the folder's own."""
        own = [run for run in self.runs if run.found_at == str(Path(self.reference))]
        if len(own) == 1 or len(self.runs) == 1:
            return own[0] if own else self.runs[0]
        first = self.runs[0]
        is_file = Path(self.reference).is_file()
        example = f"{self.reference}/1" if is_file else first.reference
        raise BadInput(
            f"{self.reference} is a series of {len(self.runs)} runs. Name one of them, such as "
            f"{example}."
        )


def target_kind(store: Store, reference: str, has_reading_options: bool) -> TargetKind | None:
    """As `kind_of`. But --map and --passed are for files, so with them a path wins."""
    kind = kind_of(store, reference)
    path = Path(reference)
    if has_reading_options and kind == "stored" and path.exists():
        return "folder" if path.is_dir() else "file"
    if has_reading_options and kind in ("stored", "bundle", "frames"):
        raise BadInput(
            f"{reference} has its outcomes. --passed and --map are only for other tools' logs."
        )
    return kind


@contextmanager
def open_runs(
    store: Store,
    reference: str,
    *,
    map: AnyPath | None = None,
    passed: str | None = None,
    unread: Callable[[Path, BadInput], None] = lambda path, error: None,
) -> Iterator[OpenRuns]:
    """A run, a series, a bundle, a folder, a file, or FILE/3 for the third run of a file.

    The runs of a folder or a file can be read until the block ends.
    """
    kind = target_kind(store, reference, bool(map or passed))
    path = Path(reference)
    is_row = not kind and path.name.isdecimal() and kind_of(store, str(path.parent)) == "file"
    if kind not in ("file", "folder") and not is_row:
        runs = find_runs(store, reference)
        yield OpenRuns(reference, runs, is_series(reference, runs))
        return
    # The importers are slow to import, and only a file needs them.
    from stillframe._core.evidence.importers.files import read_files
    from stillframe._core.redact.capture.credentials import Scrubber

    source, scrub = path.parent if is_row else path, Scrubber().scrub_entry
    with read_files([source], map=map, passed=passed, scrub=scrub, unread=unread) as read:
        if is_row and not 0 < int(path.name) <= len(read):
            raise BadInput(f"The runs of {source} go from 1 to {len(read)}. Name one of those.")
        runs = [read[int(path.name) - 1].located_at(reference)] if is_row else read
        yield OpenRuns(reference, runs, len(runs) > 1)
