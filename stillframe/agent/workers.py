"""Does jobs side by side, and passes on what they say as they say it."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from stillframe.agent.errors import AgentError

Job = Callable[[], None]


class Workers:
    def __init__(self, count: int) -> None:
        self._count = count
        self._waiting = SimpleQueue[Job]()
        self._news = SimpleQueue[str | Exception | None]()
        """Lines, and each job's end: its error, or None."""

    def say(self, line: str) -> None:
        self._news.put(line)

    def do(self, jobs: Sequence[Job]) -> Generator[str, None, list[AgentError]]:
        """Yields each line, and returns the errors of the jobs that failed."""
        for job in jobs:
            self._waiting.put(job)
        # Daemons, so that a signal need not wait for a model that takes minutes.
        for _ in jobs[: self._count]:
            threading.Thread(target=self._work, daemon=True).start()
        failures: list[AgentError] = []
        for _ in jobs:
            while isinstance(item := self._next(), str):
                yield item
            if isinstance(item, AgentError):
                failures.append(item)
            elif item:
                raise item
        return failures

    def _next(self) -> str | Exception | None:
        while True:  # An endless wait can sleep through a signal.
            with suppress(Empty):
                return self._news.get(timeout=0.2)

    def _work(self) -> None:
        with suppress(Empty):
            while True:
                job = self._waiting.get_nowait()
                try:
                    job()
                    self._news.put(None)
                except Exception as error:
                    self._news.put(error)
