"""Where a journal's entries are, in little memory: neighbours share the offset of their stretch."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable


class Offsets:
    def __init__(self, offsets: Iterable[int] = ()) -> None:
        self._firsts, self._offsets, self._count = array("q"), array("q"), 0
        for offset in offsets:
            self.append(offset)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> int:
        return self._offsets[bisect_right(self._firsts, index) - 1]

    def append(self, offset: int) -> None:
        if not self._offsets or offset != self._offsets[-1]:
            self._offsets.append(offset)
            self._firsts.append(self._count)
        self._count += 1
