"""The models at work: each column's questions, its workers and its ledger."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.replay.retest.asking import Answer, Patience, ask
from stillframe._core.replay.retest.cases import Case
from stillframe._core.replay.retest.columns import Column, Recorded
from stillframe._core.replay.retest.endpoint import Endpoint
from stillframe._core.replay.retest.lanes import Lanes
from stillframe._core.replay.retest.ledger import Ledger


class Options(NamedTuple):
    repeat: int = 1
    jobs: int = 4
    patience: Patience = Patience()
    noise: bool = True
    fresh: bool = False
    ask: Callable[[Endpoint, Prompt, Patience], Answer] = ask


class _Question(NamedTuple):
    run: int
    place: int
    repeat: int


class Seat(NamedTuple):
    column: Column
    ledger: Ledger
    lanes: Lanes[_Question]

    def takes(self, recorded: Recorded) -> bool:
        return self.column.only in (None, recorded)

    def answer(self, run: int, case: Case, repeat: int) -> Answer:
        return self.ledger.wait_for(_key(run, case, repeat))


class Panel:
    """Machines work at once. The columns of one take turns, or they would spoil each other's
    times, and make its server swap models.
    """

    def __init__(
        self,
        folder: Path,
        runs: Sequence[str],
        shelf: Spool[Case],
        options: Options,
        progress: Callable[[int, int | None], None],
    ) -> None:
        self.seats: list[Seat] = []
        self._folder, self._shelf, self._options, self._progress = folder, shelf, options, progress
        self._runs = runs
        self._digest = sha256(" ".join(runs).encode(errors="replace")).hexdigest()[:16]
        self._machines: dict[str, SimpleQueue[Seat | None]] = {}
        self._done, self._total, self._is_whole = 0, 0, False
        self._counting = threading.Lock()

    def seat(self, column: Column) -> None:
        path = self._folder / f"{self._digest}-{column.identity[:16]}"
        self.seats.append(
            Seat(column, Ledger(path, self._runs, fresh=self._options.fresh), Lanes())
        )
        if (host := column.endpoint.host) not in self._machines:
            self._machines[host] = SimpleQueue()
            threading.Thread(target=self._work, args=[self._machines[host]], daemon=True).start()
        self._machines[host].put(self.seats[-1])

    def put(self, seat: Seat, run: int, places: Sequence[int]) -> None:
        self._total += len(places) * self._options.repeat
        seat.lanes.add(_lane(run, places, self._options.repeat))

    def no_more(self) -> None:
        self._is_whole = True
        for seat in self.seats:
            seat.lanes.close()
        for waiting in self._machines.values():
            waiting.put(None)

    def close(self) -> None:
        for seat in self.seats:
            seat.ledger.close()
        self.no_more()

    def _work(self, waiting: SimpleQueue[Seat | None]) -> None:
        for seat in iter(waiting.get, None):
            seat.lanes.work(partial(self._ask, seat), self._stop, self._options.jobs)

    def _stop(self, error: Exception) -> None:
        for seat in self.seats:
            seat.ledger.stop(error)

    def _ask(self, seat: Seat, question: _Question) -> None:
        case, column = self._shelf[question.place], seat.column
        if not seat.ledger.has(key := _key(question.run, case, question.repeat)):
            # The recorded model was found from here, and a worker might find another there.
            asks = ask if column.only else self._options.ask
            prompt = column.variant.of(case.prompt)
            seat.ledger.put(key, asks(column.endpoint, prompt, self._options.patience))
        with self._counting:
            self._done += 1
            self._progress(self._done, self._total if self._is_whole else None)


def _lane(run: int, places: Sequence[int], repeats: int) -> Iterator[_Question]:
    for place in places:
        yield from (_Question(run, place, repeat) for repeat in range(repeats))


def _key(run: int, case: Case, repeat: int) -> str:
    return f"{run} {case.step} {repeat} {case.digest}"
