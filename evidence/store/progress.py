"""How long work on a store lets its caller show progress."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], what: str, total: int, /) -> Iterable[T]: ...


def quietly(items: Iterable[T], what: str, total: int, /) -> Iterable[T]:
    return items
