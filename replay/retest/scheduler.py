"""Decides which prompt goes to which model when, and runs the threads that send them."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from queue import SimpleQueue
from typing import Generic, NamedTuple, TypeVar

from stillframe._core.evidence.base.log import logger
from stillframe._core.replay.retest.cache import AnswerCache
from stillframe._core.replay.retest.cases import RetestCase
from stillframe._core.replay.retest.client import (
    ModelAnswer,
    RetryPolicy,
    SendRequest,
    send_request,
)
from stillframe._core.replay.retest.model_config import ModelConfig
from stillframe._core.replay.retest.sharing_spool import SharingSpool

T = TypeVar("T")

OnProgress = Callable[[int, int | None], None]
"""Takes the number of answers so far, and the total once that is known."""


# A case holds its prompt twice, as text and as a request.
_MAX_BYTES_IN_FLIGHT = 64 << 20


class RetestOptions(NamedTuple):
    """The options of `retest` that bear on how models are asked."""

    repeat: int = 1
    jobs: int = 4
    retry_policy: RetryPolicy = RetryPolicy()
    noise: bool = True
    fresh: bool = False
    send: SendRequest = send_request
    images: bool = True


class WorkQueue(Generic[T]):
    """A work-stealing queue of batches, which keeps a server's prompt cache warm.

    A batch is a stretch of one run. One thread works through it in order, since each prompt
    begins as the last did. With no batch left, a thread steals the far half of the longest.
    """

    def __init__(self) -> None:
        self._batches: SimpleQueue[Iterable[T] | None] = SimpleQueue()
        self._backlogs: list[deque[T]] = []
        self._backlogs_lock = threading.Lock()
        self._batches_lock = threading.Lock()

    def add(self, batch: Iterable[T]) -> None:
        self._batches.put(batch)

    def close(self) -> None:
        """Say that no more batches will come."""
        self._batches.put(None)

    def run(
        self, handle: Callable[[T], None], on_error: Callable[[Exception], None], jobs: int
    ) -> None:
        """Handle every item, on `jobs` threads. Returns once the queue is closed and empty."""

        def work(backlog: deque[T]) -> None:
            try:
                while (item := self._take(backlog)) is not None:
                    handle(item)
            except Exception as error:
                logger.debug("A thread of the retest stopped", exc_info=True)
                on_error(error)

        self._backlogs = [deque() for _ in range(jobs)]
        # They are daemons, so that Ctrl-C need not wait for a slow model.
        threads = [
            threading.Thread(target=work, args=[backlog], daemon=True) for backlog in self._backlogs
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _take(self, backlog: deque[T]) -> T | None:
        """The next item of a thread's own backlog, or of a new batch, or of another's backlog."""
        with self._backlogs_lock:
            if backlog:
                return backlog.popleft()
        # One thread waits at a time, so that no batch is in transit when the others go to steal.
        with self._batches_lock:
            while (batch := self._batches.get()) is not None:
                with self._backlogs_lock:
                    backlog.extend(batch)
                    if backlog:
                        return backlog.popleft()
            self.close()  # The next thread must find the end mark too.
        with self._backlogs_lock:
            longest = max(self._backlogs, key=len)
            backlog.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
            return backlog.popleft() if backlog else None


class ByteBudget:
    """Lets threads in, in turn, while their sizes fit. One that is too large goes alone."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._turn = threading.Lock()
        self._freed = threading.Condition()

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        with self._turn, self._freed:
            self._freed.wait_for(lambda: not self._used or self._used + size <= self._limit)
            self._used += size
        try:
            yield
        finally:
            with self._freed:
                self._used -= size
                self._freed.notify()


class _WorkItem(NamedTuple):
    run_index: int
    case_offset: int
    """Where the case is in the spool."""
    repeat: int


class ModelWorker:
    """Sends one model its prompts, and caches the answers."""

    def __init__(
        self,
        config: ModelConfig,
        cache: AnswerCache,
        cases: SharingSpool[RetestCase],
        options: RetestOptions,
    ) -> None:
        self.config = config
        self.cache = cache
        self.queue: WorkQueue[_WorkItem] = WorkQueue()
        self._cases = cases
        self._options = options
        # The recorded model was found from here. A cluster's worker might find another there.
        send = send_request if config.noise_floor_for else options.send
        self._client = config.connect(options.retry_policy, send)

    def run(self, on_answer: Callable[[], None], on_error: Callable[[Exception], None]) -> None:
        """Work until the queue is closed and empty."""
        budget = ByteBudget(_MAX_BYTES_IN_FLIGHT)

        def handle(item: _WorkItem) -> None:
            with budget.reserve(self._cases.size(item.case_offset)):
                self._ensure_answered(item)
            on_answer()

        self.queue.run(handle, on_error, self._options.jobs)

    def wait_for_answer(self, run_index: int, case: RetestCase, repeat: int) -> ModelAnswer:
        return self.cache.wait_for(_cache_key(run_index, case, repeat))

    def _ensure_answered(self, item: _WorkItem) -> None:
        case = self._cases[item.case_offset]
        key = _cache_key(item.run_index, case, item.repeat)
        if key in self.cache:
            return
        question = case.question.changed_to(self.config.variant.apply(case.prompt))
        self.cache.put(key, self._client.ask(question))


class Scheduler:
    """Runs a worker for each model.

    Hosts work at the same time. The models of one host take turns, or they would spoil each
    other's timings, and make its server swap models.
    """

    def __init__(
        self,
        cache_folder: Path,
        run_ids: Sequence[str],
        cases: SharingSpool[RetestCase],
        options: RetestOptions,
        on_progress: OnProgress,
    ) -> None:
        self.workers: list[ModelWorker] = []
        self._cache_folder = cache_folder
        self._run_ids = run_ids
        self._runs_digest = sha256(" ".join(run_ids).encode(errors="replace")).hexdigest()[:16]
        self._cases = cases
        self._options = options
        self._on_progress = on_progress
        self._waiting_by_host: dict[str, SimpleQueue[ModelWorker | None]] = {}
        self._answered = 0
        self._total = 0
        self._is_total_known = False
        self._progress_lock = threading.Lock()

    def add_model(self, config: ModelConfig) -> None:
        path = self._cache_folder / f"{self._runs_digest}-{config.fingerprint[:16]}"
        cache = AnswerCache(path, self._run_ids, fresh=self._options.fresh)
        worker = ModelWorker(config, cache, self._cases, self._options)
        self.workers.append(worker)
        host = config.endpoint.host
        if host not in self._waiting_by_host:
            waiting = self._waiting_by_host[host] = SimpleQueue()
            threading.Thread(target=self._run_host, args=[waiting], daemon=True).start()
        self._waiting_by_host[host].put(worker)

    def submit(self, worker: ModelWorker, run_index: int, case_offsets: Sequence[int]) -> None:
        """Queue a stretch of one run's cases for a model, each as often as it is repeated."""
        repeats = range(self._options.repeat)
        self._total += len(case_offsets) * len(repeats)
        worker.queue.add(
            _WorkItem(run_index, offset, repeat) for offset in case_offsets for repeat in repeats
        )

    def finish_submitting(self) -> None:
        """Say that no more models or cases will come."""
        self._is_total_known = True
        for worker in self.workers:
            worker.queue.close()
        for waiting in self._waiting_by_host.values():
            waiting.put(None)

    def close(self) -> None:
        """Stop the workers. What they have cached is kept."""
        for worker in self.workers:
            worker.cache.close()
        self.finish_submitting()

    def _run_host(self, waiting: SimpleQueue[ModelWorker | None]) -> None:
        for worker in iter(waiting.get, None):
            worker.run(self._count_answer, self._abort)

    def _count_answer(self) -> None:
        with self._progress_lock:
            self._answered += 1
            self._on_progress(self._answered, self._total if self._is_total_known else None)

    def _abort(self, error: Exception) -> None:
        """Pass a worker's error to the main thread, whichever cache that is waiting on."""
        for worker in self.workers:
            worker.cache.abort(error)


def _cache_key(run_index: int, case: RetestCase, repeat: int) -> str:
    return f"{run_index} {case.step} {repeat} {case.digest}"
