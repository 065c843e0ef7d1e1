"""Finding, adding and removing runs. The names of their folders are the only index."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from difflib import get_close_matches
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from evidence.errors import BadInput, Damage
from evidence.run import Header
from evidence.store import files
from evidence.store.batch import Batch, WholeRun
from evidence.store.blobs import Blobs
from evidence.store.reader import StoredRun
from evidence.store.writer import RunWriter, WriteFailed

_FOLDER = re.compile(r"\d{16}-[0-9a-f]{12}-[0-9a-f]*-[0-9a-f]*-\d+")
_OWN = {".gitignore", "blobs", "drafts", "format", "runs"}


class _Slot(NamedTuple):
    """A run's folder name. Names go in as hashes, so that any text can be one."""

    stored: str
    id: str
    name: str
    series: str
    position: str


def _key(name: str | None) -> str:
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:16] if name else ""


def _folder(header: Header, stored: int) -> str:
    keys = _key(header.name), _key(header.series), str(header.position or 0)
    return "-".join((f"{stored:016}", header.id, *keys))


def _check_names(header: Header) -> None:
    for name in header.name, header.series:
        if name is not None and (name in ("", "last") or "/" in name or not name.isprintable()):
            raise BadInput(
                f"{name!r} cannot be a name. Choose printable text with no slash, other than "
                "`last`."
            )


class Store:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """Open a store: `path`, or STILLFRAME_STORE, or ./.stillframe. The first run creates it."""
        self.path = Path(path or os.environ.get("STILLFRAME_STORE") or ".stillframe").expanduser()
        self._runs = self.path.absolute() / "runs"
        self._drafts = self.path.absolute() / "drafts"
        self._blobs = Blobs(self.path.absolute() / "blobs")
        with suppress(Damage):  # Each file has its own version, so reading can go on.
            self.check_format()

    def check_format(self) -> None:
        marker = self.path / "format"
        if marker.exists():
            files.after_signature(marker.read_bytes(), "store", marker)

    def __len__(self) -> int:
        return len(self._folders())

    def runs(self, *, newest_first: bool = False) -> Iterator[StoredRun]:
        return map(self._open, sorted(self._folders(), reverse=newest_first))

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
        if reference == "last":
            return list(islice(self.runs(newest_first=True), 1))
        series, _, position = reference.rpartition("/")
        if series:
            slots = [slot for slot in self._members(series) if slot.position == position]
        else:
            slots = self._slots(_key(reference)) if reference else []
        if not slots and re.fullmatch("[0-9a-f]+", prefix := reference.lower()):
            slots = [slot for slot in self._slots(prefix) if slot.id.startswith(prefix)]
            if len(slots) > 1:
                raise BadInput(f"{len(slots)} ids begin with {prefix}. Give more of the id.")
        slots.sort(key=lambda slot: int(slot.position))
        return [self._open("-".join(slot)) for slot in slots]

    def begin(self, header: Header) -> RunWriter:
        """Start a run. The store gives it its id, and its position in a series."""
        _check_names(header)
        try:
            self._create()
            with closing(files.Lock(self._runs)):
                self._refuse_taken(header)
                header = replace(
                    header, id=secrets.token_hex(6), position=self._next(header.series)
                )
                folder = _folder(header, time.time_ns() // 1000)
                return RunWriter(self._drafts / folder, self._runs / folder, self._blobs, header)
        except OSError as error:
            raise WriteFailed(self.path, error) from None

    def add(self, runs: Iterable[WholeRun]) -> list[Header]:
        """Store finished runs, all or none. Their names and series must be new."""
        draft = self._drafts / secrets.token_hex(6)
        headers: list[Header] = []
        try:
            self._create()
            with closing(files.Lock(self._blobs.folder, shared=True)):
                batch, now = Batch(draft), time.time_ns() // 1000
                for run in runs:
                    _check_names(run.header)
                    header = replace(run.header, id=secrets.token_hex(6))
                    batch.write(_folder(header, now + len(headers)), run._replace(header=header))
                    headers.append(header)
                batch.sync()
                with closing(files.Lock(self._runs)):
                    for name in {header.name or header.series for header in headers}:
                        self._refuse_taken(Header(name=name))
                    batch.move(self._runs, self._blobs)
        except OSError as error:
            raise WriteFailed(self.path, error) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return headers

    def is_taken(self, name: str) -> bool:
        """Whether a run or a series has this name."""
        return bool(self._slots(_key(name)))

    def check_name(self, name: str) -> None:
        """Refuse a name that a new run could not have."""
        _check_names(Header(name=name))
        self._refuse_taken(Header(name=name))

    def remove(self, *runs: StoredRun) -> bool:
        """Remove runs. False if the bodies that only they used must wait for recorders to end."""
        for run in runs:
            if run.is_being_recorded():
                raise BadInput(f"{run.header.label} is being recorded. Stop it, then remove it.")
        self._create()
        for run in runs:
            with suppress(FileNotFoundError):
                shutil.rmtree(run.folder.rename(self._drafts / run.folder.name))
        try:
            alone = files.Lock(self._blobs.folder, wait=False)
        except BlockingIOError:
            return False
        with closing(alone):
            used = {address for run in self.runs() for address in run.addresses()}
            for path in self._blobs.unused(used):
                path.unlink()
            for draft in self._drafts.iterdir():
                shutil.rmtree(draft, ignore_errors=True)
        return True

    def _create(self) -> None:
        marker = self.path / "format"
        is_new = not marker.exists()
        if is_new:
            self.path.mkdir(parents=True, exist_ok=True)
            present = {p.name for p in self.path.iterdir() if p.suffix != ".partial"}
            if present - _OWN and not marker.exists():
                raise BadInput(f"{self.path} holds other files. Give --store a folder of its own.")
            self.path.chmod(0o700)
        for folder in self._runs, self._drafts, self._blobs.folder:  # git keeps no empty folder.
            folder.mkdir(0o700, exist_ok=True)
        if is_new:
            files.replace(self.path / ".gitignore", b"*\n")
            files.replace(marker, files.signature("store"))

    def _refuse_taken(self, header: Header) -> None:
        name, series = header.name, header.series
        if name and (name == series or self._slots(_key(name))):
            taken = name
        elif series and any(slot.name == _key(series) for slot in self._slots(_key(series))):
            taken = series
        else:
            return
        raise BadInput(
            f"The name {taken!r} is taken. Choose another, or free it with `stillframe rm {taken}`."
        )

    def _next(self, series: str | None) -> int | None:
        if not series:
            return None
        return max((int(slot.position) for slot in self._members(series)), default=0) + 1

    def _members(self, series: str) -> list[_Slot]:
        return [slot for slot in self._slots(_key(series)) if slot.series == _key(series)]

    def _folders(self) -> list[str]:
        try:
            return list(filter(_FOLDER.fullmatch, os.listdir(self._runs)))  # noqa: PTH208
        except FileNotFoundError:
            return []

    def _slots(self, part: str) -> list[_Slot]:
        return [_Slot(*name.split("-")) for name in self._folders() if f"-{part}" in name]

    def _open(self, folder: str) -> StoredRun:
        return StoredRun(self._runs / folder, self._blobs, Header(id=folder.split("-")[1]))
