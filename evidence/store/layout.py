"""The folders of a store: creating them, listing and opening their runs, and locking them."""

import os
import secrets
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store.blobs import BlobStore
from stillframe._core.evidence.store.files import (
    FileLock,
    format_line,
    strip_format_line,
    write_atomically,
)
from stillframe._core.evidence.store.names import FOLDER_PATTERN, FolderName
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.writer import (
    COMMITTED_SUFFIX,
    RunBatch,
    WriteFailed,
    finish_commit,
)

_OWN_FOLDERS = "blobs", "blocks", "drafts", "private", "runs", "series", "retests", "timestamps"
_OWN_NAMES = {".gitignore", "format", *_OWN_FOLDERS}


def is_store_file(name: str) -> bool:
    """Whether a file or folder of this name belongs at the top of a store."""
    return name in _OWN_NAMES or name.endswith(".partial")


class StoreLayout:
    """A store's folders on disk. `Store`, `pack` and the copying of runs all work through it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        """As the user gave it, for messages. The others are absolute, and so survive a chdir."""
        self.runs = path.absolute() / "runs"
        self.drafts = path.absolute() / "drafts"
        self.blocks = path.absolute() / "blocks"
        self.blobs = BlobStore(path.absolute())

    def check_format(self) -> None:
        """Raise if the store's `format` file is damaged, or is of a later version."""
        marker = self.path / "format"
        if marker.exists():
            strip_format_line(marker.read_bytes(), "store", marker)

    def list_folders(self) -> list[str]:
        """The folder name of each run, in no order."""
        try:
            return list(filter(FOLDER_PATTERN.fullmatch, os.listdir(self.runs)))  # noqa: PTH208
        except FileNotFoundError:
            return []

    def open_run(self, folder: str) -> StoredRun:
        run_id = FolderName(*folder.split("-")).id
        return StoredRun(self.runs / folder, self.blobs, Header(id=run_id))

    def open_runs(
        self, *, newest_first: bool = False, skip_folders: Container[str] = ()
    ) -> Iterator[StoredRun]:
        """Open the runs one by one, leaving out any that is removed meanwhile."""
        folders = sorted(self.list_folders(), reverse=newest_first)
        runs = (self.open_run(folder) for folder in folders if folder not in skip_folders)
        return (run for run in runs if run.head.is_finished or run.folder.exists())

    def refuse_other_files(self) -> None:
        """Raise if the folder is no store yet, and holds something else."""
        has_other_files = not all(is_store_file(path.name) for path in self.path.iterdir())
        if has_other_files and not (self.path / "format").exists():
            raise BadInput(f"{self.path} holds other files. Give --store a folder of its own.")

    def create(self) -> None:
        """Create whatever is missing of the store. A folder that holds other files is refused."""
        marker = self.path / "format"
        is_new = not marker.exists()
        if is_new:
            self.path.mkdir(parents=True, exist_ok=True)
            self.refuse_other_files()
            self.path.chmod(0o700)
        # Each time, since neither git nor an object store keeps an empty folder.
        for folder in self.runs, self.drafts, self.blocks, self.blobs.folder:
            folder.mkdir(0o700, exist_ok=True)
        if is_new:
            write_atomically(self.path / ".gitignore", b"*\n")
        # An earlier release then refuses the store at once, and not one run or body at a time.
        if is_new or marker.read_bytes().split() == [b"stillframe", b"store", b"1"]:
            write_atomically(marker, format_line("store"))

    @contextmanager
    def open_for_writing(self) -> Iterator[None]:
        """Create the store if needed, and report any OSError of the block as WriteFailed."""
        try:
            self.create()
            yield
        except OSError as error:
            raise WriteFailed(self.path, error) from None

    @contextmanager
    def lock_names(self) -> Iterator[None]:
        """Hold the lock under which names are given out and drafts begin.

        A batch that a dead process had committed is moved in first, since its names are taken.
        """
        with FileLock(self.runs):
            for committed in self._committed_batches():
                finish_commit(committed, self.runs)
            yield

    def recover(self) -> None:
        """Finish any commit that a dead process began."""
        if self._committed_batches():
            with self.lock_names():
                pass

    def list_drafts(self) -> list[Path]:
        """Each of these is either locked by its writer, or abandoned."""
        with self.lock_names():
            return list(self.drafts.iterdir())

    @contextmanager
    def begin_batch(self) -> Iterator[RunBatch]:
        with self.open_for_writing():
            with self.lock_names():
                batch = RunBatch(self.drafts / secrets.token_hex(6))
            with closing(batch):
                yield batch

    def _committed_batches(self) -> list[Path]:
        return list(self.drafts.glob(f"*{COMMITTED_SUFFIX}"))
