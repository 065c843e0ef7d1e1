"""Running jobs on a dask.distributed cluster, for --cluster. See docs/cluster.md.

dask is an optional extra, so it is imported only once an address is given.
"""

import copy
import logging
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.base.log import logger

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_TIMEOUT_SECONDS = 5
_NO_WORKER_TIMEOUT_SECONDS = 30
_MAX_BATCH_SIZE = 64
_LIMIT_VARIABLE_PREFIX = "STILLFRAME_MAX_"


class Cluster:
    """A connection to a dask scheduler. Jobs and their results must be picklable."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address

    def call(self, job: Callable[[], Result]) -> Result:
        """Run a job on a worker and wait for its result. Any thread may call this."""
        result: Result = self._wait_for(self._submit(job))
        return result

    def map(
        self,
        job: Callable[[Item], Result],
        runs: Sequence[Item],
        is_damage: Callable[[Result], object],
    ) -> Iterator[Result]:
        """Run a job for each run, in order. Where a worker reports damage, it is run again here.

        A worker may see other files than this machine does, so its word alone is not trusted.
        """
        if not all(map(_folder_of, runs)):  # Read from a file, these exist only in this process.
            yield from map(job, runs)
            return
        for run, result in zip(runs, self._map_in_batches(job, runs), strict=True):
            if not isinstance(result, Exception) and not is_damage(result):
                yield result
                continue
            local_result = job(run)
            folder = _folder_of(run)
            if not is_damage(local_result) and folder and folder.exists():
                reason = f" ({result})" if isinstance(result, Exception) else ""
                raise BadInput(
                    f"A worker cannot read {folder.absolute()} as this machine does{reason}. "
                    "Give every worker the same files at that path, or leave out --cluster."
                )
            yield local_result

    def _map_in_batches(
        self, job: Callable[[Item], Result], runs: Sequence[Item]
    ) -> Iterator[Result | Exception]:
        """Keep only a few batches in flight, so that the scheduler's memory stays flat."""
        max_pending = 4 * max(self._thread_count(), 1)
        size = min(len(runs) // max_pending + 1, _MAX_BATCH_SIZE)
        pending: deque[Any] = deque()
        for start in range(0, len(runs), size):
            batch = [_with_absolute_paths(run) for run in runs[start : start + size]]
            pending.append(self._submit(partial(_run_batch, job, batch)))
            if len(pending) > max_pending:
                yield from self._wait_for(pending.popleft())
        while pending:
            yield from self._wait_for(pending.popleft())

    def _submit(self, job: Callable[[], object]) -> Any:
        with self._report_lost_scheduler():
            return self._client.submit(pickle.loads, pickle.dumps(_PickledJob(job)), pure=False)

    def _wait_for(self, future: Any) -> Any:
        from distributed import KilledWorker

        seconds_without_worker = 0
        while seconds_without_worker < _NO_WORKER_TIMEOUT_SECONDS:
            with self._report_lost_scheduler(), suppress(TimeoutError):
                try:
                    return future.result(timeout=1)
                except ImportError as error:
                    raise BadInput(
                        f"A worker of {self._address} cannot load stillframe ({error}). "
                        f"Install stillframe {_version()} on every worker."
                    ) from None
                except KilledWorker:
                    raise StillframeError(
                        f"Workers of {self._address} died again and again at the same task. "
                        "See their logs, and give them more memory."
                    ) from None
            seconds_without_worker = 0 if self._thread_count() else seconds_without_worker + 1
        raise BadInput(
            f"The cluster at {self._address} has had no worker for {seconds_without_worker} s. "
            f"Start one with `dask worker {self._address}`."
        )

    def _thread_count(self) -> int:
        with self._report_lost_scheduler():
            return int(sum(self._client.nthreads().values()))

    @contextmanager
    def _report_lost_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # dask has no one error for a scheduler that is gone.
            is_lost = isinstance(error, OSError | CancelledError) or not self._client.scheduler
            if isinstance(error, StillframeError) or not is_lost:
                raise
            logger.debug("The dask scheduler was lost", exc_info=True)
            raise StillframeError(
                f"The scheduler at {self._address} was lost. Start it, and run the command again."
            ) from None


@contextmanager
def connect_cluster(address: str | None) -> Iterator[Cluster | None]:
    """Connect to the scheduler at an address. With no address, this yields None."""
    if address is None:
        yield None
        return
    address = address.strip()
    if not address:
        raise BadInput("--cluster is empty. Give a scheduler's address, as tcp://HOST:PORT.")
    try:
        import distributed
    except ImportError:
        raise BadInput(optional.CLUSTER.hint()) from None
    connect: Callable[..., Any] = distributed.Client
    dask_logger = logging.getLogger("distributed")
    level = dask_logger.level
    dask_logger.setLevel(logging.CRITICAL + 1)  # It would add a traceback to each of our messages.
    try:
        if not _is_scheduler(address):
            raise BadInput(
                f"No dask scheduler answers at {address}. Give --cluster the address that "
                "`dask scheduler` prints, as tcp://HOST:PORT."
            )
        client = connect(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        try:
            yield Cluster(client, address)
        finally:
            with suppress(OSError):
                client.close()
    finally:
        dask_logger.setLevel(level)


def _is_scheduler(address: str) -> bool:
    """Probe first: dask's client hangs on another kind of server, and crashes on a typo."""
    import asyncio

    import distributed

    dask: Any = distributed

    async def fetch_identity() -> Any:
        security = dask.Security().get_connection_args("client")
        async with dask.rpc(address, connection_args=security) as server:
            return await asyncio.wait_for(server.identity(), _CONNECT_TIMEOUT_SECONDS)

    # In another thread, because a notebook's own has an event loop already.
    with ThreadPoolExecutor(1) as thread:
        try:
            identity = thread.submit(asyncio.run, fetch_identity()).result()
            return bool(identity["type"] == "Scheduler")
        except Exception:  # Whatever is at the address may answer with anything.
            logger.debug("The probe for a dask scheduler failed", exc_info=True)
            return False


def map_runs(
    cluster: Cluster | None,
    job: Callable[[Item], Result],
    runs: Sequence[Item],
    is_damage: Callable[[Result], object] = lambda result: False,
    local_map: Callable[[Callable[[Item], Result], Sequence[Item]], Iterable[Result]] = map,
) -> Iterable[Result]:
    """Map a job over runs or their folders: on the cluster, or with `local_map` if there is none.

    `is_damage` says whether a result reports damage, which is then confirmed on this machine.
    """
    return cluster.map(job, runs, is_damage) if cluster else local_map(job, runs)


def _folder_of(run: object) -> Path | None:
    return run if isinstance(run, Path) else getattr(run, "folder", None)


def _with_absolute_paths(run: Any) -> Any:
    """A copy of a run or a folder for a worker, which has a working directory of its own."""
    if isinstance(run, Path):
        return run.absolute()
    portable = copy.copy(run)
    for name, value in vars(run).items():
        if isinstance(value, Path):
            setattr(portable, name, value.absolute())
    return portable


def _run_batch(job: Callable[[Item], Result], runs: list[Item]) -> list[Result | Exception]:
    results: list[Result | Exception] = []
    for run in runs:
        try:
            result = job(run)
            # A run that is not there counts as removed meanwhile, and would pass for intact.
            os.listdir(_folder_of(run))  # noqa: PTH208
            results.append(result)
        except (OSError, StillframeError) as error:
            reason = getattr(error, "strerror", None) or error
            results.append(StillframeError(f"on {socket.gethostname()}: {reason}"))
    return results


class _PickledJob:
    """Unpickling a task runs its job. So the scheduler sees only bytes, and needs no stillframe."""

    def __init__(self, job: Callable[[], object]) -> None:
        self._job = job

    def __reduce__(self) -> tuple[Any, ...]:
        return _run_on_worker, (_version(), _limit_variables(), pickle.dumps(self._job))


def _run_on_worker(version: str, limits: dict[str, str], job: bytes) -> object:
    """Run a pickled job under the limits of the command that sent it."""
    if version != _version():
        raise BadInput(
            f"The worker on {socket.gethostname()} has stillframe {_version()}, and this is "
            f"{version}. Install the same on both."
        )
    for name in _limit_variables().keys() - limits.keys():
        with suppress(KeyError):  # Another thread was first.
            del os.environ[name]
    os.environ.update(limits)
    with deep_recursion():
        return pickle.loads(job)()


def _limit_variables() -> dict[str, str]:
    names = [name for name in os.environ if name.startswith(_LIMIT_VARIABLE_PREFIX)]
    # Another thread of a worker may delete one meanwhile.
    return {name: value for name in names if (value := os.environ.get(name)) is not None}


@cache
def _version() -> str:
    from importlib.metadata import version  # Slow to import, and only a cluster needs it.

    return version("stillframe")
