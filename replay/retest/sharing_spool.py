"""A spool for the prompts of a chat, which keeps each long string once, on disk and in memory."""

import pickle
import threading
from collections.abc import Callable
from io import BytesIO
from typing import IO, Any, Generic, TypeVar

from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.base.spool import Spool

T = TypeVar("T")

_MIN_SHARED_LENGTH = 1024


class SharingSpool(Generic[T]):
    """As `Spool`. Values that are read back share their long strings with each other."""

    def __init__(self, file: IO[bytes]) -> None:
        self._spool = Spool[Any](file)
        self._lock = threading.Lock()
        self._size = 0
        self.free_memory()

    def put(self, value: T) -> int:
        data = BytesIO()
        with self._lock:
            self._trim()
            self._size = 0
            _Pickler(data, self._put_string).dump(value)
            return self._spool.put((self._size + data.tell(), self._spool.put(data.getvalue())))

    def __getitem__(self, offset: int) -> T:
        data = BytesIO(self._spool[self._spool[offset][1]])
        with self._lock:
            self._trim()
            value: T = _Unpickler(data, self._get_string).load()
        return value

    def size(self, offset: int) -> int:
        """About how many bytes a value takes, with its strings."""
        return int(self._spool[offset][0])

    def free_memory(self) -> None:
        with self._lock:
            self._offsets = RecentCache[str | bytes, int]()
            self._strings = RecentCache[int, str | bytes]()

    def clear(self) -> None:
        self.free_memory()
        self._spool.clear()

    def _trim(self) -> None:
        self._offsets.trim()
        self._strings.trim()

    def _put_string(self, string: str | bytes) -> int:
        self._size += len(string)
        offset = self._offsets.get(string)
        if offset is None:
            offset = self._offsets.add(string, self._write_string(string), len(string))
        if self._strings.get(offset) is None:
            self._strings.add(offset, string, len(string))
        return offset

    def _get_string(self, offset: int) -> str | bytes:
        if known := self._strings.get(offset):
            return known
        is_text, data = self._spool[offset]
        string = data.decode(errors="surrogatepass") if is_text else data
        return self._strings.add(offset, string, len(string))

    def _write_string(self, string: str | bytes) -> int:
        if isinstance(string, bytes):
            return self._spool.put((False, string))
        # Pickling a text would leave its UTF-8 form in memory for as long as the text lives.
        return self._spool.put((True, string.encode(errors="surrogatepass")))


class _Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes], put: Callable[[str | bytes], int]) -> None:
        super().__init__(file)
        self._put = put

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in (str, bytes) and len(value) >= _MIN_SHARED_LENGTH:
            return self._put(value)
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], get: Callable[[int], str | bytes]) -> None:
        super().__init__(file)
        self._get = get

    def persistent_load(self, offset: int) -> str | bytes:
        return self._get(offset)
