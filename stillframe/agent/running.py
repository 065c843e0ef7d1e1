"""Runs tasks, each in a tab of its own, and lets go of the browser however they end."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import stillframe
from stillframe.agent.browsers import Browser, connect
from stillframe.agent.errors import AgentError, Refused, Setback
from stillframe.agent.goals import reach
from stillframe.agent.guarding import Guard
from stillframe.agent.loop import Loop, Settings
from stillframe.agent.net import require_url
from stillframe.agent.outbox import Outbox
from stillframe.agent.parsing import parse
from stillframe.agent.placing import first_page, places_of
from stillframe.agent.task import Task, Visit
from stillframe.agent.workers import Workers


def run(
    texts: Sequence[str],
    settings: Settings,
    browsers: Sequence[str],
    starts: Sequence[str] = (),
    tabs: int = 4,
) -> Generator[str, None, None]:
    """Yield a line for all that happens. Raises AgentError at the end if a task was not done."""
    tasks = [*map(parse, texts)]
    require_url(settings.model.url, "--model", "http", "https")
    places = places_of(tasks, browsers, starts)
    workers, jobs = Workers(tabs), []
    with ExitStack() as stack:
        joined = {url: _joined(url, stack) for url in dict.fromkeys(browsers)}
        for number, (task, own) in enumerate(zip(tasks, places, strict=True), 1):
            firsts = [it.start or first_page(task, joined[it.browser]) for it in own]
            jobs.append(job := _Job(task, firsts, f"[{number}] " * (len(tasks) > 1), workers.say))
            stack.callback(job.let_go)
            # Tabs open in order, so that each has the same id in a replay. A signal waits for the
            # thread, or else a tab that was half open would never be closed.
            with ThreadPoolExecutor() as thread:
                thread.submit(job.open_tabs, [joined[it.browser] for it in own], settings).result()
        failures = yield from workers.do([job.do for job in jobs])
        stillframe.check("done", not failures)
    if failures:
        raise AgentError("\n".join(sorted(map(str, failures))))


def _joined(url: str, stack: ExitStack) -> Browser:
    stack.callback((browser := connect(url)).leave)
    return browser


@dataclass
class _Job:
    """A task and its tabs."""

    task: Task
    starts: list[str]
    label: str
    show: Callable[[str], None]
    loops: list[Loop] = field(default_factory=list)

    def open_tabs(self, browsers: list[Browser], settings: Settings) -> None:
        guard = Guard(self.task, self.starts)
        for browser in browsers:
            outbox = Outbox(self.task.is_draft)
            self.loops.append(Loop(browser.new_tab(), settings, guard, outbox, self._say))

    def do(self) -> None:
        try:
            self._begin()
            for goal in self.task.goals:
                reach(goal, self.loops)
        except AgentError as error:
            data = error.data if isinstance(error, Refused) else None
            stillframe.note(self.label + str(error), data)
            raise AgentError(self.label + str(error)) from None
        if any(loop.outbox.has_text_on(loop.page) for loop in self.loops):
            self._say("left the tab open, with the text in it")

    def let_go(self) -> None:
        """A tab with text that was not sent stays open, for the user to read."""
        for loop in reversed(self.loops):
            with suppress(AgentError):  # A browser that has gone must not hide the first error.
                if not loop.outbox.has_text_on(loop.page):
                    loop.tab.close()

    def _begin(self) -> None:
        for loop, url in zip(self.loops, self.starts, strict=True):
            try:
                if self.task.goals[0] != Visit(url):
                    loop.load(url)
            except Setback as error:
                raise AgentError(f"{error} Check --start.") from None

    def _say(self, line: str) -> None:
        self.show(self.label + line)
