"""A parallel `map` over forked processes, which runs serially where forking is not safe."""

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
    """Collect garbage rarely: scanning parsed JSON for cycles costs a fifth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def parallel_map(job: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like `map`, in order, with only a few items in flight at a time."""
    global _job
    rest = iter(items)
    first = list(islice(rest, cpu_count()))
    pool = _start_pool(len(first))
    if pool is None:
        yield from map(job, chain(first, rest))
        return
    _job = job
    try:
        pending: deque[Future[B]] = deque()
        for item in chain(first, rest):
            pending.append(pool.submit(_run_job, item))
            if len(pending) > 2 * len(first):
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
        _job = None


def _start_pool(workers: int) -> ProcessPoolExecutor | None:
    # A fork among threads can deadlock, and a job that is on all cores has none to spare.
    if workers < 2 or _job or threading.active_count() > 1:
        return None
    try:
        return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _exit_with_parent)
    except (ImportError, NotImplementedError, OSError):  # Android has no semaphores.
        return None


def _exit_with_parent() -> None:
    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=[multiprocessing.parent_process()], daemon=True).start()


def _run_job(item: Any) -> Any:
    assert _job
    return _job(item)
