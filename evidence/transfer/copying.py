"""Copying runs: bodies first, then each run's own files, checked in a draft before they count."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.limits import ARCHIVE
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.seal.sealed import RunSeal
from stillframe._core.evidence.seal.series import attempts_name, read_attempts
from stillframe._core.evidence.store import StoredRun, files, names
from stillframe._core.evidence.store.check import Problem, check_run
from stillframe._core.evidence.store.head import head_content, read_head
from stillframe._core.evidence.store.names import Slot
from stillframe._core.evidence.store.progress import Progress
from stillframe._core.evidence.transfer.naming import Names, groups
from stillframe._core.evidence.transfer.stores import AnyStore, InFolder

_AT_ONCE = 8
_IN_A_BATCH = 100
# Any other origin might one day mean "made here", and so have its command run unasked.
_HARMLESS = ("import", "retest")


class Copied(Struct):
    runs: list[str] = []
    """The runs that were copied, as the receiving store names them."""
    present: int = 0
    """How many it had already."""
    seals: int = 0
    """How many of those it now has the seal of."""
    bodies: int = 0
    size: int = 0
    """The bytes that it gained."""
    notes: list[str] = []
    problems: list[Problem] = []
    """One for each thing that could not be copied."""


class _Job(NamedTuple):
    slot: Slot
    series: str | None
    """Its series in the receiving store."""


def copy(
    source: AnyStore, target: AnyStore, references: Sequence[str], progress: Progress
) -> Copied:
    """One of the two stores is in a folder."""
    if not source.exists():
        raise BadInput(f"There is no store at {source.root}. Check how it is spelled.")
    folders = source.folders()
    wanted = {slot for reference in references for slot in _found(source, folders, reference)}
    with target.receiving(), ThreadPoolExecutor(_AT_ONCE) as pool:
        work = _Copying(source, target, pool, bool(references))
        every = names.slots(folders)
        jobs = (job for group in groups(every) for job in work.plan(group, wanted or None))
        rest = iter(progress(jobs, "Copying", len(wanted or every)))
        while work.copy_some(islice(rest, _IN_A_BATCH)):
            pass
    return work.copied


def _found(source: AnyStore, folders: list[str], reference: str) -> list[Slot]:
    def is_retest(folder: str) -> bool:
        with suppress(Damage):
            return read_head(source.root / f"runs/{folder}").header.origin == "retest"
        return False

    if found := names.select(folders, reference, is_retest):
        return found
    if isinstance(source, InFolder):
        source.store.find(reference)  # Its refusal suggests a name.
    raise BadInput(f"There is no run {reference!r} in {source.root}. Check how it is spelled.")


class _Copying:
    def __init__(self, source: AnyStore, target: AnyStore, pool: Executor, are_named: bool) -> None:
        self._source, self._target, self._pool = source, target, pool
        near = target if isinstance(target, InFolder) else source
        assert isinstance(near, InFolder)
        self._near = near.store
        self._names = Names(names.slots(target.folders()))
        # At a URL it would cost a request for each of the runs that need nothing else.
        self._compares_seals = are_named or type(source) is type(target)
        self.copied = Copied()

    def plan(self, group: list[Slot], wanted: set[Slot] | None) -> Iterator[_Job]:
        chosen = [slot for slot in group if wanted is None or slot in wanted]
        series = None
        if chosen and (theirs := _series_of(self._source, *group)):
            home = self._names.home(group, lambda slot: _series_of(self._target, slot))
            if home or any(slot.id not in self._names.by_id for slot in chosen):
                series = home or self._free(theirs)
                try:
                    self._copy_attempts(theirs, series, is_new=not home)
                except Damage as error:
                    message = f"{series} may have another root now: {error}."
                    self.copied.problems.append(Problem(series, None, message))
        return (_Job(slot, series) for slot in chosen)

    def copy_some(self, jobs: Iterator[_Job]) -> bool:
        is_any = False
        with self._near.batch() as batch:
            for job in jobs:
                is_any, draft = True, batch.runs / "arriving"
                draft.mkdir(0o700)
                try:
                    self._copy(job, draft)
                except FileNotFoundError as error:
                    self._fail(job.slot, f"{error.filename} is missing")
                except Damage as error:
                    self._fail(job.slot, str(error))
                shutil.rmtree(draft, ignore_errors=True)
            if any(batch.runs.iterdir()):
                self._target.admit(batch)
        return is_any

    def _copy(self, job: _Job, draft: Path) -> None:
        slot = job.slot
        if there := self._names.by_id.get(slot.id):
            self.copied.present += 1
            self._copy_late_seal(slot, there, draft)
            return
        if self._source.is_being_recorded(slot.folder):
            self.copied.notes.append(f"{self._label(slot)} is being recorded, and was left out.")
            return
        # 1. Its own files are fetched, and are those of the run that their folder names.
        is_sealed = self._source.has(f"runs/{slot.folder}/seal")
        self._fetch(slot, draft, "head", "journal", *["seal"] * is_sealed)
        run = self._open(slot, draft)
        # 2. Each body that the receiver lacks matches its address, and is stored there.
        addresses = (address for address, _ in run.addresses())
        while some := set(islice(addresses, 8 * _AT_ONCE)):
            for size in filter(None, self._pool.map(self._copy_body, some)):
                self.copied.bodies += 1
                self.copied.size += size
        # 3. It verifies, as does its seal.
        if problems := check_run(run):
            raise Damage(problems[0].message)
        if is_sealed:
            _check_seal(run)
        # 4. Its head says what it is called now, and that it was not made there. The journal,
        #    which the seal is over, stays as it was written.
        theirs = run.header
        header = replace(
            theirs,
            name=theirs.name and self._free(theirs.name),
            series=job.series,
            origin=theirs.origin if theirs.origin in _HARMLESS else "pull",
        )
        head = replace(run.head, header=header, written=run.head.written or theirs)
        files.replace(draft / "head", head_content(head), durable=False)
        self.copied.size += sum(path.stat().st_size for path in draft.iterdir())
        # A clock that runs ahead must not make a run `last` for ever.
        arrived = Slot.of(header, min(int(slot.stored), time.time_ns() // 1000))
        draft.rename(draft.with_name(arrived.folder))
        self._names.add(arrived)
        self.copied.runs.append(header.label)

    def _copy_body(self, address: bytes) -> int:
        if self._target.has_body(address):
            return 0
        return self._target.put_body(address, self._source.bodies.get(address))

    def _copy_late_seal(self, slot: Slot, there: Slot, draft: Path) -> None:
        theirs, ours = f"runs/{slot.folder}/seal", f"runs/{there.folder}/seal"
        if not self._source.has(theirs):
            return
        if not self._target.has(ours):
            self._fetch(slot, draft, "head", "seal")
            _check_seal(self._open(slot, draft))
            self._target.put_seal(there.folder, draft / "seal")
            self.copied.seals += 1
        elif self._compares_seals and self._source.start(theirs) != self._target.start(ours):
            self.copied.notes.append(
                f"{self._label(slot)} was sealed in each store, and each keeps its own root."
            )

    def _copy_attempts(self, theirs: str, ours: str, *, is_new: bool) -> None:
        """A series' root covers the runs that are not copied too, through this list."""
        name, here = attempts_name(theirs), attempts_name(ours)
        if not self._source.has(name):
            return
        attempts = read_attempts(self._source.root / name)
        if not is_new and self._target.has(here):
            known = read_attempts(self._target.root / here)
            if len(known) >= len(attempts) or known != attempts[: len(known)]:
                return
        self._target.put_attempts(here, (self._source.root / name).read_bytes())

    def _fetch(self, slot: Slot, draft: Path, *wanted: str) -> None:
        for name in wanted:
            with os.fdopen(files.create(draft / name), "wb") as file:
                for piece in self._source.pieces(f"runs/{slot.folder}/{name}"):
                    if file.write(piece) and file.tell() > ARCHIVE.value:
                        raise ARCHIVE.refusal(f"The {name} of {self._label(slot)}")

    def _open(self, slot: Slot, draft: Path) -> StoredRun:
        header = read_head(draft).header
        if Slot.of(header, int(slot.stored)) != slot or not _has_good_names(header):
            raise Damage(f"{draft / 'head'} is not that of the run in its folder")
        return StoredRun(draft, self._near.blobs, header)

    def _free(self, name: str) -> str:
        if (free := self._names.free(name)) != name:
            self.copied.notes.append(
                f"{name} is taken in {self._target.root}, so it is {free} there."
            )
        return free

    def _fail(self, slot: Slot, cause: str) -> None:
        place = f"{self._source.root}/runs/{slot.folder}"
        cause = re.sub(
            rf"{re.escape(str(self._near.drafts))}/\w+/runs/arriving", lambda _: place, cause
        )
        label = self._label(slot)
        self.copied.problems.append(Problem(label, None, f"{label} was not copied: {cause}."))

    def _label(self, slot: Slot) -> str:
        with suppress(Damage):
            return read_head(self._source.root / f"runs/{slot.folder}").header.label
        return slot.id


def _series_of(store: AnyStore, *members: Slot) -> str | None:
    for slot in members:
        with suppress(Damage):
            if slot.series:
                header = read_head(store.root / f"runs/{slot.folder}").header
                if names.key(header.series) == slot.series and _has_good_names(header):
                    return header.series
    return None


def _has_good_names(header: Header) -> bool:
    try:
        names.check_names(header)
    except BadInput:
        return False
    return True


def _check_seal(run: StoredRun) -> None:
    for _ in RunSeal(run).records():
        pass
