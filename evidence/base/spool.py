"""Values kept in a temporary file, so that memory does not grow with a run or a series."""

import os
import pickle
import struct
from typing import IO, Generic, TypeVar

T = TypeVar("T")
_LENGTH = struct.Struct("<Q")


class Spool(Generic[T]):
    """Pickles values into a file. One thread may write, and any may read.

    The file must have no name, as a TemporaryFile has none, so that we unpickle only our own bytes.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, value: T) -> int:
        """Store a value, and return the offset that `spool[offset]` reads it back from."""
        offset = self._file.tell()
        data = pickle.dumps(value)
        self._file.write(_LENGTH.pack(len(data)) + data)
        self._file.flush()
        return offset

    def __getitem__(self, offset: int) -> T:
        [length] = _LENGTH.unpack(os.pread(self._file.fileno(), _LENGTH.size, offset))
        value: T = pickle.loads(os.pread(self._file.fileno(), length, offset + _LENGTH.size))
        return value

    def clear(self) -> None:
        """Drop all values. Their offsets are no longer valid."""
        self._file.seek(0)
        self._file.truncate()
