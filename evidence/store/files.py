"""What every file of a store has in common: a version, private permissions, a safe write."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, Protocol, Self

from stillframe._core.evidence.base.errors import BadInput, Damage

VERSION = 1


class TooNew(BadInput):
    """Written by a later stillframe."""


class Place(Protocol):
    """As much of a Path as it takes to read a store, which may be at a URL."""

    @property
    def name(self) -> str: ...
    def __truediv__(self, name: str, /) -> Self: ...
    def iterdir(self) -> Iterable[Self]: ...
    def open(self, mode: Literal["rb"]) -> BinaryIO: ...
    def read_bytes(self) -> bytes: ...


def signature(kind: str) -> bytes:
    return f"stillframe {kind} {VERSION}\n".encode()


def after_signature(data: bytes, kind: str, path: Place) -> bytes:
    """Check a file's first line, and return what follows it."""
    found = re.match(rb"stillframe %b ([1-9]\d{0,8})\r?\n" % kind.encode(), data)
    if not found:
        raise Damage(f"{path} does not begin as a {kind} file does")
    if int(found[1]) > VERSION:
        raise TooNew(
            f"{path} has format version {int(found[1])}, and this stillframe reads up to "
            f"{VERSION}. Upgrade stillframe to open it."
        )
    return data[found.end() :]


def create(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def replace(
    path: Path, data: bytes | Iterable[bytes], *, durable: bool = True, via: Path | None = None
) -> None:
    """Write a file so that a reader finds all of it or none."""
    partial = via or path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    descriptor = create(partial)
    try:
        if isinstance(data, bytes):
            write_all(descriptor, data)
        else:
            with os.fdopen(descriptor, "wb", 1 << 16, closefd=False) as file:
                file.writelines(data)
        if durable:
            os.fsync(descriptor)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    finally:
        os.close(descriptor)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Lock:
    """A lock on a file or folder, which ends with its holder however that dies."""

    def __init__(self, path: Path, *, shared: bool = False, wait: bool = True) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        try:
            fcntl.flock(self._descriptor, mode)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        # Closing is not enough: a child that any thread has forked shares the descriptor.
        with suppress(OSError):
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        os.close(self._descriptor)


def is_locked(path: Path) -> bool:
    try:
        Lock(path, shared=True, wait=False).close()
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
