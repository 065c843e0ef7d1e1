"""Spreading pure work over the cores, where that is safe."""

import gc
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")

# Workers are forked and inherit the job. A spawned one would run the user's script again.
_job: Callable[[Any], Any] | None = None


def cpu_count() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


@contextmanager
def reduced_gc() -> Iterator[None]:
    """Parsed JSON has no cycles, and looking through it for them costs a fifth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def parallel_map(job: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """As `map`, with only a few items in flight."""
    global _job
    rest = iter(items)
    first = list(islice(rest, cpu_count()))
    pool = _pool(len(first))
    if pool is None:
        yield from map(job, chain(first, rest))
        return
    _job = job
    try:
        waiting: deque[Future[B]] = deque()
        for item in chain(first, rest):
            waiting.append(pool.submit(_work, item))
            if len(waiting) > 2 * len(first):
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    finally:
        pool.shutdown(cancel_futures=True)
        _job = None


def _pool(workers: int) -> ProcessPoolExecutor | None:
    # A fork among threads can deadlock, and a job that is on all cores has none to spare.
    if workers < 2 or _job or threading.active_count() > 1:
        return None
    try:
        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _end_with_parent)
    except (ImportError, NotImplementedError, OSError):  # Android has no semaphores.
        return None


def _end_with_parent() -> None:
    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


def _work(item: Any) -> Any:
    assert _job
    return _job(item)
