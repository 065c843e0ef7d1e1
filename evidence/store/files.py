"""What all files of a store share: a format line, private permissions, atomic writes and locks."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, Protocol, Self

from stillframe._core.evidence.base.errors import BadInput, Damage

FORMAT_VERSION = 2
MAX_FORMAT_LINE = 64


class UnsupportedVersion(BadInput):
    """A file was written by a later release of stillframe."""


class ReadablePath(Protocol):
    """The part of Path that reading a store needs, so that the store can also be at a URL."""

    @property
    def name(self) -> str: ...
    def __truediv__(self, name: str, /) -> Self: ...
    def iterdir(self) -> Iterable[Self]: ...
    def open(self, mode: Literal["rb"]) -> BinaryIO: ...
    def read_bytes(self) -> bytes: ...


def format_line(kind: str) -> bytes:
    """The first line of every file, which gives its kind and format version."""
    return f"stillframe {kind} {FORMAT_VERSION}\n".encode()


def strip_format_line(data: bytes, kind: str, path: ReadablePath) -> bytes:
    """Check the first line of a file's content, and return what follows it."""
    match = re.match(rb"stillframe %b ([1-9]\d{0,8})\r?\n" % kind.encode(), data)
    if not match:
        raise Damage(f"{path} does not begin as a {kind} file does")
    version = int(match[1])
    if version > FORMAT_VERSION:
        raise UnsupportedVersion(
            f"{path} has format version {version}, and this stillframe reads up to "
            f"{FORMAT_VERSION}. Upgrade stillframe to open it."
        )
    return data[match.end() :]


def read_format_line(file: BinaryIO, kind: str, path: ReadablePath) -> None:
    """Check the first line of an open file, and leave the file just after it."""
    strip_format_line(file.readline(MAX_FORMAT_LINE), kind, path)


def create_private_file(path: Path) -> int:
    """Create a file that only its owner can read, and return a descriptor that appends to it."""
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def write_atomically(
    path: Path,
    data: bytes | Iterable[bytes],
    *,
    durable: bool = True,
    temporary: Path | None = None,
) -> None:
    """Write under a temporary name and then rename, so that a reader finds all of it or none."""
    temporary = temporary or path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    descriptor = create_private_file(temporary)
    try:
        if isinstance(data, bytes):
            write_all(descriptor, data)
        else:
            with os.fdopen(descriptor, "wb", 1 << 16, closefd=False) as file:
                file.writelines(data)
        if durable:
            os.fsync(descriptor)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    finally:
        os.close(descriptor)


def sync_path(path: Path) -> None:
    """Flush a file or a folder to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class FileLock:
    """An `flock` on a file or folder, which is released however its holder dies.

    It is held from construction. Without `wait`, a lock that is taken raises BlockingIOError.
    """

    def __init__(self, path: Path, *, shared: bool = False, wait: bool = True) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not wait:
            mode |= fcntl.LOCK_NB
        try:
            fcntl.flock(self._descriptor, mode)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # Closing is not enough: a child that any thread has forked shares the descriptor.
        with suppress(OSError):
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        os.close(self._descriptor)


def is_locked(path: Path) -> bool:
    """Whether someone holds an exclusive lock on a file or folder."""
    try:
        FileLock(path, shared=True, wait=False).close()
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
