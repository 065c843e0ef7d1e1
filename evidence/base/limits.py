"""Limits on the size and depth of input. Each has a flag and an environment variable."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from stillframe._core.evidence.base.errors import BadInput


class TooLarge(BadInput):
    """Input beyond a limit."""


class Limit(NamedTuple):
    """A limit that the user gives in `unit`. Its `value` is that number times `scale`."""

    flag: str
    default: int
    unit: str
    scale: int = 1

    @property
    def variable(self) -> str:
        return _variable_of(self.flag)

    @property
    def value(self) -> int:
        setting = os.environ.get(self.variable, str(self.default))
        if not setting.isdecimal() or not int(setting):
            raise BadInput(f"{self.variable} is {setting!r}. Set it to a number of {self.unit}.")
        return int(setting) * self.scale

    def refusal(self, what: str) -> TooLarge:
        limit = f"{self.value // self.scale} {self.unit}"
        return TooLarge(f"{what} is over the limit of {limit}. Raise it with {self.flag}.")


@cache
def _variable_of(flag: str) -> str:
    return "STILLFRAME_" + flag.removeprefix("--").replace("-", "_").upper()


BODY = Limit("--max-body", 256, "MB", 1 << 20)
DEPTH = Limit("--max-depth", 512, "levels")
ARCHIVE = Limit("--max-unpacked", 16, "GB", 1 << 30)


_recursion_lock = threading.Lock()
_limits_before: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raise the recursion limit for walks over a record, which make a few calls for each level.

    The limit belongs to the whole process, so the last thread to leave restores it.
    """
    needed = 12 * DEPTH.value
    with _recursion_lock:
        _limits_before.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_limits_before[-1], needed))
    try:
        yield
    finally:
        with _recursion_lock:
            before = _limits_before.pop()
            if not _limits_before:
                sys.setrecursionlimit(before)
