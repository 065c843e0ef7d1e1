"""The two kinds of store that runs are copied between: one in a folder, and one at a URL."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.store import Store, files, names
from stillframe._core.evidence.store.batch import Batch
from stillframe._core.evidence.store.bodies import Bodies, loose_content, loose_name
from stillframe._core.evidence.store.catalog import OWN
from stillframe._core.evidence.transfer.url import Url, is_url, open_url

_START = 512


class InFolder:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.root = store.path
        self.bodies = store.blobs

    def exists(self) -> bool:
        return (self.root / "runs").is_dir() or (self.root / "format").exists()

    def folders(self) -> list[str]:
        return self.store.folders()

    def has(self, name: str) -> bool:
        return (self.root / name).exists()

    def is_being_recorded(self, folder: str) -> bool:
        return files.is_locked(self.root / "runs" / folder)

    def start(self, name: str) -> bytes:
        with (self.root / name).open("rb") as file:
            return file.read(_START)

    def pieces(self, name: str) -> Iterator[bytes]:
        path = self.root / name
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise Damage(f"{path} is not a plain file")
        with path.open("rb") as file:
            while piece := file.read(1 << 20):
                yield piece

    @contextmanager
    def receiving(self) -> Iterator[None]:
        """While this is held, no body is freed, so one that is there can be relied on."""
        with self.store.writing(), closing(files.Lock(self.store.blocks)):
            yield

    def has_body(self, address: bytes) -> bool:
        if not self.bodies.find(address, []):
            return False
        with suppress(FileNotFoundError):  # A pull that was killed may have left it unsynced.
            files.sync(self.bodies.path(address))
        return True

    def put_body(self, address: bytes, body: bytes) -> int:
        path = self.bodies.path(self.bodies.put(body))
        for each in path, path.parent:
            files.sync(each)
        return path.stat().st_size

    def put_seal(self, folder: str, seal: Path) -> None:
        run = self.root / "runs" / folder
        with closing(files.Lock(run / "head")):
            if not (run / "seal").exists():
                files.sync(seal)
                seal.rename(run / "seal")

    def put_attempts(self, name: str, content: bytes) -> None:
        path = self.root / name
        path.parent.mkdir(0o700, exist_ok=True)
        with closing(files.Lock(path.parent)):
            files.replace(path, content)

    def admit(self, batch: Batch) -> None:
        batch.sync()
        files.sync(self.bodies.folder)
        with self.store.naming():
            arriving = names.slots(os.listdir(batch.runs))  # noqa: PTH208
            if names.clash(arriving, names.slots(self.folders())):
                raise BadInput(
                    f"A name was taken in {self.root} meanwhile. Give the command again."
                )
            batch.move_runs(self.root / "runs")


class AtUrl:
    """Nothing can be locked or renamed there, so a run counts once it has its head."""

    def __init__(self, root: Url) -> None:
        self.root = root
        self.bodies = Bodies(root)

    def exists(self) -> bool:
        marker = self.root / "format"
        try:
            with suppress(Damage):
                files.after_signature(marker.read_bytes(), "store", marker)
        except FileNotFoundError:
            return False
        return True

    def folders(self) -> list[str]:
        heads = (name.removesuffix("/head") for name in self._files if name.endswith("/head"))
        return list(filter(names.FOLDER.fullmatch, heads))

    def has(self, name: str) -> bool:
        if name.startswith("runs/"):
            return name.removeprefix("runs/") in self._files
        return (self.root / name).exists()

    def is_being_recorded(self, folder: str) -> bool:
        return False

    def start(self, name: str) -> bytes:
        return (self.root / name).start(_START)

    def pieces(self, name: str) -> Iterator[bytes]:
        return (self.root / name).pieces()

    @contextmanager
    def receiving(self) -> Iterator[None]:
        if not self.exists():
            with suppress(FileNotFoundError):
                found = {each.name for each in self.root.iterdir()}
                if any(name not in OWN and not name.endswith(".partial") for name in found):
                    raise BadInput(f"{self.root} holds other files. Give a folder of its own.")
            (self.root / "format").write(files.signature("store"))
        yield

    def has_body(self, address: bytes) -> bool:
        if (self.root / loose_name(address)).exists():
            return True
        return self._is_packed and bool(self.bodies.find(address, []))

    def put_body(self, address: bytes, body: bytes) -> int:
        (self.root / loose_name(address)).write(content := loose_content(body))
        return len(content)

    def put_seal(self, folder: str, seal: Path) -> None:
        (self.root / f"runs/{folder}/seal").write(seal)

    def put_attempts(self, name: str, content: bytes) -> None:
        (self.root / name).write(content)

    def admit(self, batch: Batch) -> None:
        for run in sorted(batch.runs.iterdir()):
            for path in sorted(run.iterdir(), key=lambda path: path.name == "head"):
                (self.root / f"runs/{run.name}/{path.name}").write(path)
            shutil.rmtree(run)

    @cached_property
    def _files(self) -> set[str]:
        return set((self.root / "runs").walk())

    @cached_property
    def _is_packed(self) -> bool:
        return bool(self.bodies.block_names())


AnyStore = InFolder | AtUrl


def store_at(location: str) -> AnyStore:
    """The store at a URL or in a folder, which may also be a project's folder that has one."""
    if location.startswith("file://"):
        location = unquote(location.removeprefix("file://"))
    if is_url(location):
        return AtUrl(open_url(location))
    if not location:
        raise BadInput("The other store's name is empty. Give a folder or a URL.")
    inner = Path(location).expanduser() / ".stillframe"
    return InFolder(Store(inner if inner.is_dir() else location))
