"""Finding, adding and removing runs. The names of their folders are the only index."""

import os
import secrets
import shutil
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import files, names, retests
from stillframe._core.evidence.store.batch import READY, Batch, WholeRun, move_in
from stillframe._core.evidence.store.blobs import Blobs
from stillframe._core.evidence.store.names import Slot, check_names, key
from stillframe._core.evidence.store.progress import Progress, quietly
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.writer import RunWriter, WriteFailed

if TYPE_CHECKING:
    from stillframe._core.evidence.store.packing import Packed

OWN = {".gitignore", "blobs", "blocks", "drafts", "format", "runs", "series", "retests"}
_DUE = 32 << 20


Location = str | os.PathLike[str] | None


class Store:
    def __init__(self, path: Location = None) -> None:
        """Open a store: `path`, or STILLFRAME_STORE, or ./.stillframe. The first run creates it."""
        given = "" if path is None else os.fspath(path)
        self.path = Path(given or os.environ.get("STILLFRAME_STORE") or ".stillframe").expanduser()
        self._runs = self.path.absolute() / "runs"
        self.drafts = self.path.absolute() / "drafts"
        self.blocks = self.path.absolute() / "blocks"
        self.blobs = Blobs(self.path.absolute())
        with suppress(Damage):  # Each file has its own version, so reading can go on.
            self.check_format()
        with suppress(OSError):
            if any(self.drafts.glob(f"*{READY}")):
                self.settle()

    def __fspath__(self) -> str:
        """So that wherever a store is asked for, its path will do too."""
        return str(self.path)

    def check_format(self) -> None:
        marker = self.path / "format"
        if marker.exists():
            files.after_signature(marker.read_bytes(), "store", marker)

    def __len__(self) -> int:
        return len(self.folders())

    def runs(self, *, newest_first: bool = False, but: Container[str] = ()) -> Iterator[StoredRun]:
        """All runs, `but` those in the folders so named."""
        folders = sorted(self.folders(), reverse=newest_first)
        opened = (self._open(folder) for folder in folders if folder not in but)
        return (run for run in opened if run.head.last or run.folder.exists())

    def find(self, reference: str) -> list[StoredRun]:
        """The runs that a name, an id prefix, `last`, a series or SERIES/3 stands for."""
        if runs := self.lookup(reference):
            return runs
        if not len(self):
            raise BadInput(
                f"There is no run {reference!r}: the store {self.path} is empty. Record one with "
                "`stillframe record`, or name another store with --store."
            )
        recent = [run.header.label for run in islice(self.runs(newest_first=True), 200)]
        hint = "".join(f"Did you mean {name}? " for name in get_close_matches(reference, recent, 1))
        raise BadInput(f"There is no run {reference!r} in {self.path}. {hint}See `stillframe ls`.")

    def lookup(self, reference: str) -> list[StoredRun]:
        """As `find`, but empty where nothing is so named."""
        found = names.select(self.folders(), reference, self._is_retest)
        return [self._open(slot.folder) for slot in found]

    def begin(self, header: Header) -> RunWriter:
        """Start a run. The store gives it its id, and its position in a series."""
        check_names(header)
        with self.writing(), self.naming():
            self._refuse_taken(header)
            header = replace(header, id=secrets.token_hex(6), position=self._next(header.series))
            folder = Slot.of(header, time.time_ns() // 1000).folder
            return RunWriter(self.drafts / folder, self._runs / folder, self.blobs, header)

    def add(self, runs: Iterable[WholeRun]) -> list[Header]:
        """Store finished runs, all or none. Their names and series must be new."""
        headers: list[Header] = []
        with self.batch() as batch:
            now = time.time_ns() // 1000
            for run in runs:
                check_names(run.header)
                header = replace(run.header, id=secrets.token_hex(6))
                batch.write(Slot.of(header, now + len(headers)).folder, run._replace(header=header))
                headers.append(header)
            batch.sync()
            with closing(self.blobs.adding(wait=True)), self.naming():
                taken = {part for slot in names.slots(self.folders()) for part in slot[2:4] if part}
                for name in {header.name or header.series for header in headers}:
                    if key(name) in taken:
                        self._refuse_taken(Header(name=name))
                batch.move_bodies(self.blobs)
                batch.move_runs(self._runs)
        return headers

    def is_taken(self, name: str) -> bool:
        """Whether a run or a series has this name."""
        return bool(self._slots(name))

    def check_name(self, name: str) -> None:
        """Refuse a name that a new run could not have."""
        check_names(Header(name=name))
        self._refuse_taken(Header(name=name))

    def remove(self, *runs: StoredRun) -> str | None:
        """Remove runs, and the bodies that only they used. If some must stay for now, say why."""
        from stillframe._core.evidence.store.packing import free

        for run in runs:
            if run.is_being_recorded():
                raise BadInput(f"{run.header.label} is being recorded. Stop it, then remove it.")
        with self.writing():
            retests.forget(self.path, {run.header.id for run in runs})
            for run in runs:
                with suppress(FileNotFoundError):
                    # A `pack` may be deleting it too, and `free` takes what is left.
                    gone = run.folder.rename(self.drafts / run.folder.name)
                    shutil.rmtree(gone, ignore_errors=True)
            files.sync(self._runs)  # Or a power cut could bring a run back without its bodies.
        return free(self)

    def pack(self, progress: Progress = quietly) -> "Packed":
        """Compress the store, and free what removed runs held. No run reads differently after."""
        from stillframe._core.evidence.store.packing import pack

        return pack(self, progress)

    def is_due(self) -> bool:
        """Whether enough is loose to make `pack` worth its time. Only a sample is looked at."""
        loose = 0
        with suppress(OSError, BadInput):
            for run in islice(self.runs(newest_first=True), 100):
                if run.head.last and not run.is_packed():
                    loose += (run.folder / "journal").stat().st_size
            for _, path in self.blobs.listing():
                if (loose := loose + max(path.stat().st_size, 1 << 14)) > _DUE:
                    break
        return loose > _DUE

    def folders(self) -> list[str]:
        try:
            return list(filter(names.FOLDER.fullmatch, os.listdir(self._runs)))  # noqa: PTH208
        except FileNotFoundError:
            return []

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Hold the lock under which names are given out and drafts begin."""
        with closing(files.Lock(self._runs)):
            for ready in list(self.drafts.glob(f"*{READY}")):
                move_in(ready, self._runs, [])
            yield

    def settle(self) -> list[Path]:
        """Finish what a dead writer had decided. Each draft given is locked, or else abandoned."""
        with self.naming():
            return list(self.drafts.iterdir())

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        with self.writing():
            with self.naming():
                batch = Batch(self.drafts / secrets.token_hex(6))
            with closing(batch):
                yield batch

    def create(self) -> None:
        marker = self.path / "format"
        is_new = not marker.exists()
        if is_new:
            self.path.mkdir(parents=True, exist_ok=True)
            present = {p.name for p in self.path.iterdir() if p.suffix != ".partial"}
            if present - OWN and not marker.exists():
                raise BadInput(f"{self.path} holds other files. Give --store a folder of its own.")
            self.path.chmod(0o700)
        # Each time, since neither git nor an object store keeps an empty folder.
        for folder in self._runs, self.drafts, self.blocks, self.blobs.folder:
            folder.mkdir(0o700, exist_ok=True)
        if is_new:
            files.replace(self.path / ".gitignore", b"*\n")
            files.replace(marker, files.signature("store"))

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self.create()
            yield
        except OSError as error:
            raise WriteFailed(self.path, error) from None

    def _refuse_taken(self, header: Header) -> None:
        name, series = header.name, header.series
        if name and (name == series or self._slots(name)):
            taken = name
        elif series and any(slot.name == key(series) for slot in self._slots(series)):
            taken = series
        else:
            return
        raise BadInput(
            f"The name {taken!r} is taken. Choose another, or free it with `stillframe rm {taken}`."
        )

    def _next(self, series: str | None) -> int | None:
        if not series:
            return None
        positions = (int(slot.position) for slot in names.members(self.folders(), series))
        return max(positions, default=0) + 1

    def _slots(self, name: str) -> list[Slot]:
        return names.slots(self.folders(), key(name))

    def _is_retest(self, folder: str) -> bool:
        return self._open(folder).header.origin == "retest"

    def _open(self, folder: str) -> StoredRun:
        return StoredRun(self._runs / folder, self.blobs, Header(id=folder.split("-")[1]))
