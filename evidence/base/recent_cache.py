"""A cache for what each prompt of a chat repeats from the one before."""

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_GENERATION_SIZE = 6 << 20


class RecentCache(Generic[K, V]):
    """Keeps all that is still in use, however large, and forgets the rest.

    An LRU cache will not do: a history that is one message too long for it would miss every time.
    """

    def __init__(self) -> None:
        self._young: dict[K, V] = {}
        self._old: dict[K, V] = {}
        self._added_size = 0

    def get(self, key: K) -> V | None:
        value = self._young.get(key)
        if value is None and (value := self._old.get(key)) is not None:
            self._young[key] = value
        return value

    def add(self, key: K, value: V, size: int) -> V:
        self._young[key] = value
        self._added_size += size
        return value

    def trim(self) -> None:
        """Call this between prompts. It drops what was not used while a few megabytes came in."""
        if self._added_size > _GENERATION_SIZE:
            self._old, self._young, self._added_size = self._young, {}, 0
