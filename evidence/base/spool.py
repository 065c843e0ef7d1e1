"""Values that wait in a temporary file, so that memory follows neither the run nor the series."""

import os
import pickle
import struct
from typing import IO, Generic, TypeVar

T = TypeVar("T")
_SIZE = struct.Struct("<Q")


class Spool(Generic[T]):
    """One thread puts, and any may take. The file has no name, so only we write what is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, value: T) -> int:
        place, data = self._file.tell(), pickle.dumps(value)
        self._file.write(_SIZE.pack(len(data)) + data)
        self._file.flush()
        return place

    def __getitem__(self, place: int) -> T:
        [size] = _SIZE.unpack(os.pread(self._file.fileno(), _SIZE.size, place))
        value: T = pickle.loads(os.pread(self._file.fileno(), size, place + _SIZE.size))
        return value

    def clear(self) -> None:
        self._file.seek(0)
        self._file.truncate()
