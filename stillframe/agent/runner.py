"""Runs tasks side by side, each in a tab of its own, and disconnects however they end."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from queue import Empty, SimpleQueue
from typing import NamedTuple

import stillframe
from stillframe.agent.browsers import connect
from stillframe.agent.browsers.base import Browser
from stillframe.agent.errors import ActionRefused, AgentError, BadUsage, Setback
from stillframe.agent.goals import reach_goal
from stillframe.agent.guard import Guard, Outbox
from stillframe.agent.loop import AgentLoop, AgentSettings
from stillframe.agent.network import require_url
from stillframe.agent.task import RelayGoal, Task, VisitGoal, parse_task


def run_tasks(
    task_texts: Sequence[str],
    settings: AgentSettings,
    browser_urls: Sequence[str],
    start_urls: Sequence[str] = (),
    max_parallel: int = 4,
) -> Generator[str, None, None]:
    """Yield a line for all that happens. Raises AgentError at the end if a task was not done."""
    tasks = [parse_task(text) for text in task_texts]
    require_url(settings.model.url, "--model", "http", "https")
    plans = _plan_tabs(tasks, browser_urls, start_urls)
    pool = _WorkerPool(max_parallel)
    jobs = []
    with ExitStack() as stack:
        browsers = {
            url: stack.enter_context(closing(connect(url))) for url in dict.fromkeys(browser_urls)
        }
        for number, (task, tabs) in enumerate(zip(tasks, plans, strict=True), 1):
            task_browsers = [browsers[tab.browser_url] for tab in tabs]
            urls = [tab.start_url or _default_url(task, browsers[tab.browser_url]) for tab in tabs]
            prefix = f"[{number}] " if len(tasks) > 1 else ""
            job = _TaskJob(task, urls, prefix, pool.emit)
            jobs.append(job)
            stack.callback(job.close_tabs)
            # Tabs open in order, so that each has the same id in a replay. A signal waits for the
            # thread, or else a tab that was half open would never be closed.
            with ThreadPoolExecutor() as thread:
                thread.submit(job.open_tabs, task_browsers, settings).result()
        failures = yield from pool.run([job.run for job in jobs])
        stillframe.check("done", not failures)
    if failures:
        raise AgentError("\n".join(sorted(map(str, failures))))


class _TabPlan(NamedTuple):
    browser_url: str
    start_url: str
    """Empty where the user gave none."""


def _plan_tabs(
    tasks: Sequence[Task], browser_urls: Sequence[str], start_urls: Sequence[str]
) -> list[list[_TabPlan]]:
    """The tabs of each task. A relay has two, and any other task one."""
    for url in browser_urls:
        require_url(url, "--browser", "http", "https", "ws", "wss")
    for url in start_urls:
        require_url(url, "--start", "http", "https", "file")
    tab_counts = [2 if _is_relay(task) else 1 for task in tasks]
    total = sum(tab_counts)
    if any(map(_is_relay, tasks)) and len(start_urls) != total:
        raise BadUsage("A relay is between two chats. Give --start for each of them.")
    for option, urls in ("--browser", browser_urls), ("--start", start_urls):
        if len(urls) not in (0, 1, total):
            raise BadUsage(f"Give {option} once, or once for each tab. There are {total}.")
    plans = map(_TabPlan, cycle(browser_urls), cycle(start_urls or [""]))
    return [list(islice(plans, count)) for count in tab_counts]


def _is_relay(task: Task) -> bool:
    return any(isinstance(goal, RelayGoal) for goal in task.goals)


def _default_url(task: Task, browser: Browser) -> str:
    """Where a task begins if the user gave no --start."""
    first_goal = task.goals[0]
    if isinstance(first_goal, VisitGoal):
        return first_goal.url
    urls = {url for url in browser.list_urls() if url.startswith(("http:", "https:", "file:"))}
    if len(urls) != 1:
        raise BadUsage(
            f"The browser has {len(urls) or 'no'} web pages open. Say where to begin: --start URL"
        )
    return urls.pop()


@dataclass
class _TaskJob:
    """A task and its tabs."""

    task: Task
    start_urls: list[str]
    prefix: str
    """What each of its lines of output starts with."""
    emit: Callable[[str], None]
    loops: list[AgentLoop] = field(default_factory=list)

    def open_tabs(self, browsers: list[Browser], settings: AgentSettings) -> None:
        guard = Guard(self.task, self.start_urls)
        for browser in browsers:
            outbox = Outbox(self.task.is_draft)
            self.loops.append(AgentLoop(browser.new_tab(), settings, guard, outbox, self._report))

    def run(self) -> None:
        try:
            self._load_start_pages()
            for goal in self.task.goals:
                reach_goal(goal, self.loops)
        except AgentError as error:
            message = self.prefix + str(error)
            stillframe.note(message, error.note_data if isinstance(error, ActionRefused) else None)
            raise AgentError(message) from None
        if any(loop.outbox.has_unsent_text(loop.page) for loop in self.loops):
            self._report("left the tab open, with the text in it")

    def close_tabs(self) -> None:
        """A tab with text that was not sent stays open, for the user to read."""
        for loop in reversed(self.loops):
            with suppress(AgentError):  # A browser that has gone must not hide the first error.
                if not loop.outbox.has_unsent_text(loop.page):
                    loop.tab.close()

    def _load_start_pages(self) -> None:
        for loop, url in zip(self.loops, self.start_urls, strict=True):
            try:
                if self.task.goals[0] != VisitGoal(url):
                    loop.load(url)
            except Setback as error:
                raise AgentError(f"{error} Check --start.") from None

    def _report(self, line: str) -> None:
        self.emit(self.prefix + line)


class _JobEnd(NamedTuple):
    error: Exception | None = None


class _WorkerPool:
    """Runs jobs in threads, and hands their output to the calling thread as it comes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._jobs = SimpleQueue[Callable[[], None]]()
        self._output = SimpleQueue[str | _JobEnd]()

    def emit(self, line: str) -> None:
        self._output.put(line)

    def run(self, jobs: Sequence[Callable[[], None]]) -> Generator[str, None, list[AgentError]]:
        """Yields each line, and returns the errors of the jobs that failed."""
        for job in jobs:
            self._jobs.put(job)
        # Daemons, so that a signal need not wait for a model that takes minutes.
        for _ in range(min(self._size, len(jobs))):
            threading.Thread(target=self._work, daemon=True).start()
        failures: list[AgentError] = []
        unfinished = len(jobs)
        while unfinished:
            try:
                item = self._output.get(timeout=0.2)  # An endless wait can sleep through a signal.
            except Empty:
                continue
            if isinstance(item, str):
                yield item
                continue
            unfinished -= 1
            if isinstance(item.error, AgentError):
                failures.append(item.error)
            elif item.error:
                raise item.error
        return failures

    def _work(self) -> None:
        while True:
            try:
                job = self._jobs.get_nowait()
            except Empty:
                return
            try:
                job()
            except Exception as error:  # `run` returns it or raises it.
                self._output.put(_JobEnd(error))
            else:
                self._output.put(_JobEnd())
