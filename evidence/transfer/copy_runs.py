"""Copying runs from one store to another. Each is verified in a local draft before it counts."""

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
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.series import attempts_file_name, read_attempts
from stillframe._core.evidence.seal.timestamps import (
    TIMESTAMPS_FOLDER,
    parse_token_names,
    read_token,
)
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.check import Problem, check_run
from stillframe._core.evidence.store.files import create_private_file, write_atomically
from stillframe._core.evidence.store.journal import encode_head, read_head
from stillframe._core.evidence.store.names import (
    FolderName,
    check_names,
    hash_name,
    parse_folders,
    resolve_reference,
)
from stillframe._core.evidence.store.pack import ProgressTracker
from stillframe._core.evidence.transfer.stores import AnyStore, LocalStore
from stillframe._core.evidence.transfer.target_names import TargetNames, group_by_series

_THREAD_COUNT = 8
_RUNS_PER_BATCH = 100
_DRAFT_NAME = "arriving"
# A seal begins with its secret, so this much of two seals tells whether they are the same.
_SEAL_PREFIX_SIZE = 512
# Any other origin might one day mean "made here", and so have its command run unasked.
_ORIGINS_TO_KEEP = ("import", "retest")


class Copied(Struct):
    """What a push or a pull did."""

    runs: list[str] = []
    """The runs that were copied, by their names in the target store."""
    present: int = 0
    """How many runs the target had already."""
    seals: int = 0
    """How many of those runs gained a seal."""
    bodies: int = 0
    size: int = 0
    """The bytes that the target gained."""
    notes: list[str] = []
    problems: list[Problem] = []
    """One for each thing that could not be copied."""


class _CopyJob(NamedTuple):
    folder: FolderName
    target_series: str | None


def copy_runs(
    source: AnyStore, target: AnyStore, references: Sequence[str], progress: ProgressTracker
) -> Copied:
    """Copy the runs that `references` name, or with none all. At least one store is local."""
    if not source.exists():
        raise BadInput(f"There is no store at {source.root}. Check how it is spelled.")
    folders = source.list_folders()
    all_runs = parse_folders(folders)
    named = {run for reference in references for run in _find_runs(source, folders, reference)}
    wanted = named or set(all_runs)
    with target.open_for_writing(), ThreadPoolExecutor(_THREAD_COUNT) as pool:
        # At a URL it would cost a request for each of the runs that need nothing else.
        compare_seals = bool(named) or type(source) is type(target)
        copier = _RunCopier(source, target, pool, compare_seals=compare_seals)
        jobs = (job for group in group_by_series(all_runs) for job in copier.plan(group, wanted))
        remaining = iter(progress(jobs, "Copying", len(wanted)))
        while copier.copy_batch(islice(remaining, _RUNS_PER_BATCH)):
            pass
        copier.copy_timestamps()
    return copier.result


def _find_runs(source: AnyStore, folders: list[str], reference: str) -> list[FolderName]:
    def is_retest(folder: str) -> bool:
        header = _try_read_header(source, folder)
        return header is not None and header.origin == "retest"

    if matches := resolve_reference(folders, reference, is_retest):
        return matches
    if isinstance(source, LocalStore):
        source.store.find(reference)  # This raises an error that suggests a name.
    raise BadInput(f"There is no run {reference!r} in {source.root}. Check how it is spelled.")


class _RunCopier:
    def __init__(
        self, source: AnyStore, target: AnyStore, pool: Executor, *, compare_seals: bool
    ) -> None:
        self._source = source
        self._target = target
        self._pool = pool
        self._compare_seals = compare_seals
        local = target if isinstance(target, LocalStore) else source
        assert isinstance(local, LocalStore)
        self._local_layout = local.store.layout
        self._target_names = TargetNames(parse_folders(target.list_folders()))
        self._covered_ids: set[str] = set()
        """The chosen runs, and all the attempts of their series."""
        self.result = Copied()

    def plan(self, group: list[FolderName], wanted: set[FolderName]) -> list[_CopyJob]:
        """The jobs for one series or lone run. This also copies the series' list of attempts."""
        chosen = [folder for folder in group if folder in wanted]
        self._covered_ids.update(folder.id for folder in chosen)
        target_series = self._prepare_series(group, chosen) if chosen else None
        return [_CopyJob(folder, target_series) for folder in chosen]

    def copy_batch(self, jobs: Iterator[_CopyJob]) -> int:
        """Copy some runs, and commit them together. Returns how many jobs there were."""
        job_count = 0
        with self._local_layout.begin_batch() as batch:
            for job in jobs:
                job_count += 1
                draft = batch.runs_folder / _DRAFT_NAME
                draft.mkdir(0o700)
                try:
                    self._copy_run(job, draft)
                except FileNotFoundError as error:
                    self._report_failure(job.folder, f"{error.filename} is missing")
                except Damage as error:
                    self._report_failure(job.folder, str(error))
                shutil.rmtree(draft, ignore_errors=True)
            if any(batch.runs_folder.iterdir()):
                self._target.commit(batch)
        return job_count

    def copy_timestamps(self) -> None:
        """Copy the tokens of the roots that cover the chosen runs."""
        folder = self._source.root / TIMESTAMPS_FOLDER
        names = []
        with suppress(FileNotFoundError):
            names = [path.name for path in folder.iterdir()]
        for token in parse_token_names(names):
            name = f"{TIMESTAMPS_FOLDER}/{token[0]}"
            if token["id"] in self._covered_ids and not self._target.has_file(name):
                try:
                    self._target.put_file(name, read_token(folder / token[0]))
                except Damage as error:
                    self.result.problems.append(Problem(None, None, f"{error}."))
                else:
                    self.result.notes.append(f"A timestamp of the root {token['root']} was copied.")

    def _prepare_series(self, group: list[FolderName], chosen: list[FolderName]) -> str | None:
        """Choose a series' name in the target, and copy its attempts. None if it needs no name."""
        source_series = _read_series_name(self._source, group)
        if not source_series:
            return None
        same = self._target_names.find_same_series(group)
        existing = _read_series_name(self._target, [same]) if same else None
        if not existing and all(folder.id in self._target_names.by_id for folder in chosen):
            return None
        series = existing or self._reserve_name(source_series)
        try:
            self._copy_attempts(source_series, series, is_new=not existing)
        except Damage as error:
            message = f"{series} may have another root now: {error}."
            self.result.problems.append(Problem(series, None, message))
        return series

    def _copy_attempts(self, source_series: str, target_series: str, *, is_new: bool) -> None:
        """Through this list, the root of a series also covers its runs that are not copied."""
        source_name = attempts_file_name(source_series)
        target_name = attempts_file_name(target_series)
        if not self._source.has_file(source_name):
            return
        attempts = read_attempts(self._source.root / source_name)
        self._covered_ids.update(attempt.id for attempt in attempts if attempt)
        if not is_new and self._target.has_file(target_name):
            known = read_attempts(self._target.root / target_name)
            extends_known = len(attempts) > len(known) and attempts[: len(known)] == known
            if not extends_known:
                return
        self._target.put_file(target_name, (self._source.root / source_name).read_bytes())

    def _copy_run(self, job: _CopyJob, draft: Path) -> None:
        folder = job.folder
        if existing := self._target_names.by_id.get(folder.id):
            self.result.present += 1
            self._copy_missing_seal(folder, existing, draft)
            return
        if self._source.is_being_recorded(str(folder)):
            self.result.notes.append(f"{self._label(folder)} is being recorded, and was left out.")
            return

        # 1. Fetch its own files, and check that they are of the run that their folder names.
        is_sealed = self._source.has_file(f"runs/{folder}/seal")
        self._fetch(folder, draft, "head", "journal")
        if is_sealed:
            self._fetch(folder, draft, "seal")
        run = self._open_draft(folder, draft)

        # 2. Copy each blob that the target lacks. Reading a blob checks it against its address.
        addresses = (use.address for use in run.blob_uses())
        while batch := set(islice(addresses, 8 * _THREAD_COUNT)):
            for size in self._pool.map(self._copy_blob, batch):
                if size:
                    self.result.bodies += 1
                    self.result.size += size

        # 3. Verify the run, and its seal.
        if problems := check_run(run):
            raise Damage(problems[0].message)
        if is_sealed:
            RunSeal(run).check()

        # 4. Write into its head its new name, and that it was not made in the target store.
        #    The journal, which the seal covers, stays as it was written.
        original = run.header
        header = replace(
            original,
            name=original.name and self._reserve_name(original.name),
            series=job.target_series,
            origin=original.origin if original.origin in _ORIGINS_TO_KEEP else "pull",
        )
        head = replace(
            run.head, header=header, original_header=run.head.original_header or original
        )
        write_atomically(draft / "head", encode_head(head), durable=False)
        self.result.size += sum(path.stat().st_size for path in draft.iterdir())

        # A clock that runs ahead must not make a run `last` for ever.
        stored_at = min(int(folder.stored_at), time.time_ns() // 1000)
        target_folder = FolderName.from_header(header, stored_at)
        draft.rename(draft.with_name(str(target_folder)))
        self._target_names.add(target_folder)
        self.result.runs.append(header.label)

    def _copy_blob(self, address: bytes) -> int:
        """Returns the bytes that the target gained."""
        if self._target.has_blob(address):
            return 0
        return self._target.put_blob(address, self._source.blobs.get(address))

    def _copy_missing_seal(self, folder: FolderName, existing: FolderName, draft: Path) -> None:
        """Copy the seal of a run that was sealed after it was copied."""
        source_seal, target_seal = f"runs/{folder}/seal", f"runs/{existing}/seal"
        if not self._source.has_file(source_seal):
            return
        if not self._target.has_file(target_seal):
            self._fetch(folder, draft, "head", "seal")
            RunSeal(self._open_draft(folder, draft)).check()
            self._target.put_seal(str(existing), draft / "seal")
            self.result.seals += 1
        elif self._compare_seals:
            source_prefix = self._source.read_prefix(source_seal, _SEAL_PREFIX_SIZE)
            if source_prefix != self._target.read_prefix(target_seal, _SEAL_PREFIX_SIZE):
                self.result.notes.append(
                    f"{self._label(folder)} was sealed in each store, and each keeps its own root."
                )

    def _fetch(self, folder: FolderName, draft: Path, *names: str) -> None:
        for name in names:
            with os.fdopen(create_private_file(draft / name), "wb") as file:
                for data in self._source.stream(f"runs/{folder}/{name}"):
                    file.write(data)
                    if file.tell() > ARCHIVE.value:
                        raise ARCHIVE.refusal(f"The {name} of {self._label(folder)}")

    def _open_draft(self, folder: FolderName, draft: Path) -> StoredRun:
        header = read_head(draft).header
        matches_folder = FolderName.from_header(header, int(folder.stored_at)) == folder
        if not matches_folder or not _has_valid_names(header):
            raise Damage(f"{draft / 'head'} is not that of the run in its folder")
        return StoredRun(draft, self._local_layout.blobs, header)

    def _reserve_name(self, name: str) -> str:
        chosen = self._target_names.reserve(name)
        if chosen != name:
            note = f"{name} is taken in {self._target.root}, so it is {chosen} there."
            self.result.notes.append(note)
        return chosen

    def _report_failure(self, folder: FolderName, cause: str) -> None:
        # The damage was found in our draft, but the user has to look for it in the source.
        draft_pattern = rf"{re.escape(str(self._local_layout.drafts))}/\w+/runs/{_DRAFT_NAME}"
        cause = re.sub(draft_pattern, lambda _: f"{self._source.root}/runs/{folder}", cause)
        label = self._label(folder)
        self.result.problems.append(Problem(label, None, f"{label} was not copied: {cause}."))

    def _label(self, folder: FolderName) -> str:
        header = _try_read_header(self._source, str(folder))
        return header.label if header else folder.id


def _try_read_header(store: AnyStore, folder: str) -> Header | None:
    try:
        return read_head(store.root / f"runs/{folder}").header
    except Damage:
        return None


def _read_series_name(store: AnyStore, members: list[FolderName]) -> str | None:
    """A folder name has only the hash of its series, so read the first member's intact head."""
    for folder in members:
        header = _try_read_header(store, str(folder)) if folder.series_hash else None
        if header and hash_name(header.series) == folder.series_hash and _has_valid_names(header):
            return header.series
    return None


def _has_valid_names(header: Header) -> bool:
    try:
        check_names(header)
    except BadInput:
        return False
    return True
