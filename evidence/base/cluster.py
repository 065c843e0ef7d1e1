"""Doing on a dask.distributed cluster what would otherwise be done here. See docs/cluster.md."""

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

from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.base.limits import allow_depth

A = TypeVar("A")
B = TypeVar("B")

_SECONDS_TO_CONNECT, _SECONDS_WITH_NO_WORKER = 5, 30
_LARGEST_BATCH = 64
_LIMITS = "STILLFRAME_MAX_"


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def call(self, job: Callable[[], B]) -> B:
        """What a worker makes of a picklable job. Any thread may ask."""
        result: B = self._result(self._submit(job))
        return result

    def map(
        self, job: Callable[[A], B], runs: Sequence[A], is_damage: Callable[[B], object]
    ) -> Iterator[B]:
        """No damage is reported on a worker's word: it is looked at again here."""
        if not all(map(_folder_of, runs)):  # Read from a file, these exist only in this process.
            yield from map(job, runs)
            return
        for run, result in zip(runs, self._in_order(job, runs), strict=True):
            if not isinstance(result, Exception) and not is_damage(result):
                yield result
                continue
            own, folder = job(run), _folder_of(run)
            if not is_damage(own) and folder and folder.exists():
                why = f" ({result})" if isinstance(result, Exception) else ""
                raise BadInput(
                    f"A worker cannot read {folder.absolute()} as this machine does{why}. "
                    "Give every worker the same files at that path, or leave out --cluster."
                )
            yield own

    def _in_order(self, job: Callable[[A], B], runs: Sequence[A]) -> Iterator[B | Exception]:
        """Only a few batches are in flight, so the scheduler's memory does not follow the store."""
        most = 4 * max(self._threads(), 1)
        size = min(len(runs) // most + 1, _LARGEST_BATCH)
        waiting: deque[Any] = deque()
        for start in range(0, len(runs), size):
            batch = [_from_anywhere(run) for run in runs[start : start + size]]
            waiting.append(self._submit(partial(_each, job, batch)))
            if len(waiting) > most:
                yield from self._result(waiting.popleft())
        while waiting:
            yield from self._result(waiting.popleft())

    def _submit(self, job: Callable[[], object]) -> Any:
        with self._connection():
            return self._client.submit(pickle.loads, pickle.dumps(_Task(job)), pure=False)

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        deserted = 0
        while deserted < _SECONDS_WITH_NO_WORKER:
            with self._connection(), suppress(TimeoutError):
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
            deserted = 0 if self._threads() else deserted + 1
        raise BadInput(
            f"The cluster at {self._address} has had no worker for {deserted} s. "
            f"Start one with `dask worker {self._address}`."
        )

    def _threads(self) -> int:
        with self._connection():
            return int(sum(self._client.nthreads().values()))

    @contextmanager
    def _connection(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_lost = isinstance(error, OSError | CancelledError) or not self._client.scheduler
            if isinstance(error, StillframeError) or not is_lost:
                raise
            raise StillframeError(
                f"The scheduler at {self._address} was lost. Start it, and run the command again."
            ) from None


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    """The cluster whose scheduler is at this address. With no address there is none."""
    if address is None:
        yield None
        return
    if not (address := address.strip()):
        raise BadInput("--cluster is empty. Give a scheduler's address, as tcp://HOST:PORT.")
    try:
        import distributed
    except ImportError:
        raise BadInput(
            '--cluster needs the `cluster` extra. In a clone, run: pip install ".[cluster]"'
        ) from None
    connect: Callable[..., Any] = distributed.Client
    log = logging.getLogger("distributed")
    level = log.level
    log.setLevel(logging.CRITICAL + 1)  # It would add a traceback to each of our messages.
    try:
        if not _is_scheduler(address):
            raise BadInput(
                f"No dask scheduler answers at {address}. Give --cluster the address that "
                "`dask scheduler` prints, as tcp://HOST:PORT."
            )
        client = connect(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        try:
            yield Cluster(client, address)
        finally:
            with suppress(OSError):
                client.close()
    finally:
        log.setLevel(level)


def _is_scheduler(address: str) -> bool:
    """Asked first, since a client hangs on another kind of server and dies badly of a typo."""
    import asyncio

    import distributed

    dask: Any = distributed

    async def identity() -> Any:
        security = dask.Security().get_connection_args("client")
        async with dask.rpc(address, connection_args=security) as server:
            return await asyncio.wait_for(server.identity(), _SECONDS_TO_CONNECT)

    # In a thread, because a notebook's own has an event loop already.
    with ThreadPoolExecutor(1) as thread, suppress(Exception):
        return bool(thread.submit(asyncio.run, identity()).result()["type"] == "Scheduler")
    return False


def spread(
    cluster: Cluster | None,
    job: Callable[[A], B],
    runs: Sequence[A],
    is_damage: Callable[[B], object] = lambda result: False,
    here: Callable[[Callable[[A], B], Sequence[A]], Iterable[B]] = map,
) -> Iterable[B]:
    """As `map`, over runs or their folders. `is_damage` tells which results speak of damage."""
    return cluster.map(job, runs, is_damage) if cluster else here(job, runs)


def _folder_of(run: object) -> Path | None:
    return run if isinstance(run, Path) else getattr(run, "folder", None)


def _from_anywhere(run: Any) -> Any:
    """A worker has a working folder of its own."""
    if isinstance(run, Path):
        return run.absolute()
    moved = copy.copy(run)
    vars(moved).update({k: v.absolute() for k, v in vars(run).items() if isinstance(v, Path)})
    return moved


def _each(job: Callable[[A], B], runs: list[A]) -> list[B | Exception]:
    results: list[B | Exception] = []
    for run in runs:
        try:
            result = job(run)
            # A run that is not there counts as removed meanwhile, and would pass for whole.
            os.listdir(_folder_of(run))  # noqa: PTH208
            results.append(result)
        except (OSError, StillframeError) as error:
            reason = getattr(error, "strerror", None) or error
            results.append(StillframeError(f"on {socket.gethostname()}: {reason}"))
    return results


class _Task:
    """Unpickling it does the job. So the scheduler sees only bytes, and needs no stillframe."""

    def __init__(self, job: Callable[[], object]) -> None:
        self._job = job

    def __reduce__(self) -> tuple[Any, ...]:
        limits = {name: value for name, value in os.environ.items() if name.startswith(_LIMITS)}
        return _work, (_version(), limits, pickle.dumps(self._job))


def _work(version: str, limits: dict[str, str], job: bytes) -> object:
    if version != _version():
        raise BadInput(
            f"The worker on {socket.gethostname()} has stillframe {_version()}, and this is "
            f"{version}. Install the same on both."
        )
    for name in [name for name in os.environ if name.startswith(_LIMITS) and name not in limits]:
        with suppress(KeyError):  # Another thread was first.
            del os.environ[name]
    os.environ.update(limits)
    allow_depth()
    return pickle.loads(job)()


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("stillframe")
