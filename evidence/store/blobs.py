"""Loose bodies: each compressed into a file that is named by the SHA-256 of its bytes."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.store import files
from stillframe._core.evidence.store.bodies import Bodies, loose_content, loose_name

# A smaller body stays in its frame: as a file it would take a whole disk block anyway.
SMALLEST = 4096
_PATIENCE = 10


class Blobs(Bodies):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.root = root
        self.folder = root / "blobs"

    def path(self, address: bytes) -> Path:
        return self.root / loose_name(address)

    def put(self, body: bytes) -> bytes:
        """Store a body and return its address. A damaged copy that is there is mended.

        Blocks are not looked into, so that no writer depends on one. `pack` drops the double.
        """
        address = sha256(body).digest()
        with suppress(BadInput):
            if self.loose(address, []):
                return address
        path = self.path(address)
        path.parent.mkdir(0o700, exist_ok=True)
        files.replace(path, loose_content(body), durable=False)
        return address

    def listing(self) -> Iterator[tuple[bytes, Path]]:
        """Each loose file with its address, which is empty for the remains of a write."""
        for folder in self.folder.glob("??/"):
            with suppress(FileNotFoundError), os.scandir(folder) as entries:
                for entry in entries:
                    try:
                        yield bytes.fromhex(folder.name + entry.name), Path(entry)
                    except ValueError:
                        yield b"", Path(entry)

    def adding(self, *, wait: bool) -> files.Lock:
        """The lock to hold from storing a body until a journal in the store names it."""
        # Writers pass through a gate, or between them they could keep `alone` waiting for ever.
        with closing(files.Lock(self.root, shared=True, wait=wait)):
            return files.Lock(self.folder, shared=True, wait=wait)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep out those who add bodies. Raises BlockingIOError if one does not let go."""
        deadline = time.monotonic() + _PATIENCE
        with ExitStack() as held:
            for path in self.root, self.folder:
                while True:
                    try:
                        held.enter_context(closing(files.Lock(path, wait=False)))
                        break
                    except BlockingIOError:
                        if time.monotonic() > deadline:
                            raise
                        time.sleep(0.002)
            yield
