"""Sharing out work so that the server's prompt cache stays warm, and no worker stands idle.

A lane is a stretch of one run. A worker goes down its lane in order, since each prompt
begins as the last did. With no lane left to take, it takes the far half of the longest.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Generic, TypeVar

T = TypeVar("T")


class Lanes(Generic[T]):
    def __init__(self) -> None:
        self._waiting: SimpleQueue[Iterable[T] | None] = SimpleQueue()
        self._taken: list[deque[T]] = []
        self._lock, self._door = threading.Lock(), threading.Lock()

    def add(self, lane: Iterable[T]) -> None:
        self._waiting.put(lane)

    def close(self) -> None:
        """No more lanes will come."""
        self._waiting.put(None)

    def work(self, do: Callable[[T], None], failed: Callable[[Exception], None], jobs: int) -> None:
        """Do it all. The threads are daemons, so that Ctrl-C need not wait for a slow model."""

        def worker(lane: deque[T]) -> None:
            try:
                while (item := self._next(lane)) is not None:
                    do(item)
            except Exception as error:
                failed(error)

        self._taken = [deque() for _ in range(jobs)]
        threads = [threading.Thread(target=worker, args=[it], daemon=True) for it in self._taken]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _next(self, lane: deque[T]) -> T | None:
        with self._lock:
            if lane:
                return lane.popleft()
        with self._door:  # One waits for a lane at a time, so that none is between hands.
            while (fresh := self._waiting.get()) is not None:
                with self._lock:
                    lane += fresh
                    if lane:
                        return lane.popleft()
            self.close()
        with self._lock:
            longest = max(self._taken, key=len)
            lane.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
            return lane.popleft() if lane else None
