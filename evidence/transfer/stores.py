"""The two ends of a copy: a store in a folder, and a store at a URL, behind the same methods.

A `name` is a file's path relative to the store, and a `folder` is the folder name of a run.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.blobs import BlobReader, encode_loose_blob, loose_blob_name
from stillframe._core.evidence.store.files import (
    FileLock,
    format_line,
    is_locked,
    strip_format_line,
    sync_path,
    write_atomically,
)
from stillframe._core.evidence.store.layout import is_store_file
from stillframe._core.evidence.store.names import FOLDER_PATTERN, has_conflict, parse_folders
from stillframe._core.evidence.store.writer import RunBatch
from stillframe._core.evidence.transfer.url import READ_SIZE, RemotePath, is_url, open_url


class LocalStore:
    """A store in a folder, which other processes may be using."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.root = store.path
        self.blobs = store.layout.blobs
        self._layout = store.layout

    def exists(self) -> bool:
        return (self.root / "runs").is_dir() or (self.root / "format").exists()

    def list_folders(self) -> list[str]:
        return self._layout.list_folders()

    def has_file(self, name: str) -> bool:
        return (self.root / name).exists()

    def is_being_recorded(self, folder: str) -> bool:
        return is_locked(self._layout.runs / folder)

    def read_prefix(self, name: str, size: int) -> bytes:
        with (self.root / name).open("rb") as file:
            return file.read(size)

    def stream(self, name: str) -> Iterator[bytes]:
        path = self.root / name
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise Damage(f"{path} is not a plain file")
        with path.open("rb") as file:
            while data := file.read(READ_SIZE):
                yield data

    @contextmanager
    def open_for_writing(self) -> Iterator[None]:
        """While this is held no blob is freed, so one that is there can be relied on."""
        with self._layout.open_for_writing(), FileLock(self._layout.blocks):
            yield

    def has_blob(self, address: bytes) -> bool:
        if not self.blobs.has(address):
            return False
        with suppress(FileNotFoundError):  # A pull that was killed may have left it unsynced.
            sync_path(self.blobs.loose_path(address))
        return True

    def put_blob(self, address: bytes, body: bytes) -> int:
        """Store a body, and return the size of its file."""
        path = self.blobs.loose_path(self.blobs.put(body))
        sync_path(path)
        sync_path(path.parent)
        return path.stat().st_size

    def put_seal(self, folder: str, seal: Path) -> None:
        run_folder = self._layout.runs / folder
        with FileLock(run_folder / "head"):
            if not (run_folder / "seal").exists():
                sync_path(seal)
                seal.rename(run_folder / "seal")

    def put_file(self, name: str, content: bytes) -> None:
        path = self.root / name
        path.parent.mkdir(0o700, exist_ok=True)
        with FileLock(path.parent):
            write_atomically(path, content)

    def commit(self, batch: RunBatch) -> None:
        batch.sync()
        sync_path(self.blobs.folder)
        with self._layout.lock_names():
            new = parse_folders(os.listdir(batch.runs_folder))  # noqa: PTH208
            if has_conflict(new, parse_folders(self.list_folders())):
                raise BadInput(
                    f"A name was taken in {self.root} meanwhile. Give the command again."
                )
            batch.commit(self._layout.runs)


class RemoteStore:
    """A store at a URL. Nothing can be locked or renamed there, so a run's head is sent last."""

    def __init__(self, root: RemotePath) -> None:
        self.root = root
        self.blobs = BlobReader(root)

    def exists(self) -> bool:
        marker = self.root / "format"
        try:
            with suppress(Damage):  # Only a later version is refused, as for a local store.
                strip_format_line(marker.read_bytes(), "store", marker)
        except FileNotFoundError:
            return False
        return True

    def list_folders(self) -> list[str]:
        folders = (name.removesuffix("/head") for name in self._run_files if name.endswith("/head"))
        return list(filter(FOLDER_PATTERN.fullmatch, folders))

    def has_file(self, name: str) -> bool:
        if name.startswith("runs/"):
            return name.removeprefix("runs/") in self._run_files
        return (self.root / name).exists()

    def is_being_recorded(self, folder: str) -> bool:
        return False

    def read_prefix(self, name: str, size: int) -> bytes:
        return (self.root / name).read_prefix(size)

    def stream(self, name: str) -> Iterator[bytes]:
        return (self.root / name).stream()

    @contextmanager
    def open_for_writing(self) -> Iterator[None]:
        if not self.exists():
            with suppress(FileNotFoundError):
                if not all(is_store_file(path.name) for path in self.root.iterdir()):
                    raise BadInput(f"{self.root} holds other files. Give a folder of its own.")
            (self.root / "format").write(format_line("store"))
        yield

    def has_blob(self, address: bytes) -> bool:
        if (self.root / loose_blob_name(address)).exists():
            return True
        return self._has_blocks and self.blobs.has(address)

    def put_blob(self, address: bytes, body: bytes) -> int:
        content = encode_loose_blob(body)
        (self.root / loose_blob_name(address)).write(content)
        return len(content)

    def put_seal(self, folder: str, seal: Path) -> None:
        (self.root / f"runs/{folder}/seal").write(seal)

    def put_file(self, name: str, content: bytes) -> None:
        (self.root / name).write(content)

    def commit(self, batch: RunBatch) -> None:
        for folder in sorted(batch.runs_folder.iterdir()):
            for path in sorted(folder.iterdir(), key=lambda path: path.name == "head"):
                (self.root / f"runs/{folder.name}/{path.name}").write(path)
            shutil.rmtree(folder)

    @cached_property
    def _run_files(self) -> set[str]:
        return set((self.root / "runs").list_nested_files())

    @cached_property
    def _has_blocks(self) -> bool:
        return bool(self.blobs.block_names())


AnyStore = LocalStore | RemoteStore


def open_store(location: str) -> AnyStore:
    """The store at a URL, in a folder, or in the `.stillframe` of a project's folder."""
    if location.startswith("file://"):
        location = unquote(location.removeprefix("file://"))
    if is_url(location):
        return RemoteStore(open_url(location))
    if not location:
        raise BadInput("The other store's name is empty. Give a folder or a URL.")
    inner = Path(location).expanduser() / ".stillframe"
    return LocalStore(Store(inner if inner.is_dir() else location))
