"""Runs tasks, each in a tab of its own, and lets go of the browser however they end."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue

import stillframe
from stillframe.agent.browsers import Browser, connect
from stillframe.agent.checking import Outbox
from stillframe.agent.errors import AgentError, BadUsage, Refused, Setback
from stillframe.agent.goals import reach
from stillframe.agent.guarding import Guard
from stillframe.agent.loop import Loop, Settings
from stillframe.agent.net import require_url
from stillframe.agent.parsing import parse
from stillframe.agent.task import Relay, Task, Visit

_Job = Callable[[], None]


def run(
    texts: Sequence[str],
    settings: Settings,
    browsers: Sequence[str],
    starts: Sequence[str] = (),
    tabs: int = 4,
) -> Generator[str, None, None]:
    """Yield a line for all that happens. Raises AgentError at the end if a task was not done."""
    tasks = [*map(parse, texts)]
    # A relay has two tabs, and any other task one.
    owners = [at for at, task in enumerate(tasks) for _ in range(1 + _is_relay(task))]
    _require_usable(settings, browsers, starts, len(owners), len(owners) > len(tasks))
    lines = SimpleQueue[str | Exception | None]()
    with ExitStack() as stack:
        joined = {url: _joined(url, stack) for url in dict.fromkeys(browsers)}
        homes = [joined[browsers[at % len(browsers)]] for at in range(len(owners))]
        firsts = [
            starts[at % len(starts)] if starts else _first_page(homes[at], tasks[owner])
            for at, owner in enumerate(owners)
        ]
        jobs: list[_Job] = []
        for number, task in enumerate(tasks):
            places = [at for at, owner in enumerate(owners) if owner == number]
            label = f"[{number + 1}] " * (len(tasks) > 1)
            guard = Guard(task, urls := [firsts[at] for at in places])
            say = partial(_say, lines, label)
            # Tabs open here, in order, so that each has the same id in a replay.
            loops = [
                Loop(homes[at].new_tab(), settings, guard, Outbox(task.is_draft), say)
                for at in places
            ]
            for loop in loops:
                stack.callback(_let_go, loop)
            jobs.append(partial(_do, task, loops, urls, label))
        yield from _gather(jobs, lines, tabs)


def _is_relay(task: Task) -> bool:
    return any(isinstance(goal, Relay) for goal in task.goals)


def _require_usable(
    settings: Settings, browsers: Sequence[str], starts: Sequence[str], tabs: int, relays: bool
) -> None:
    require_url(settings.model.url, "--model", "http", "https")
    for url in browsers:
        require_url(url, "--browser", "http", "https", "ws", "wss")
    for url in starts:
        require_url(url, "--start", "http", "https", "file")
    if relays and len(starts) != tabs:
        raise BadUsage("A relay is between two chats. Give --start for each of them.")
    for option, given in ("--browser", browsers), ("--start", starts):
        if len(given) not in (0, 1, tabs):
            raise BadUsage(f"Give {option} once, or once for each tab. There are {tabs}.")


def _joined(url: str, stack: ExitStack) -> Browser:
    stack.callback((browser := connect(url)).leave)
    return browser


def _first_page(browser: Browser, task: Task) -> str:
    if isinstance(first := task.goals[0], Visit):
        return first.url
    urls = {url for url in browser.open_urls() if url.startswith(("http:", "https:", "file:"))}
    if len(urls) != 1:
        raise BadUsage(
            f"The browser has {len(urls) or 'no'} web pages open. Say where to begin: --start URL"
        )
    return urls.pop()


def _say(lines: "SimpleQueue[str | Exception | None]", label: str, line: str) -> None:
    lines.put(label + line)


def _let_go(loop: Loop) -> None:
    """A tab with text that was not sent stays open, for the user to read."""
    with suppress(AgentError):  # A browser that has gone must not hide the error that came first.
        if not loop.outbox.unsent:
            loop.tab.close()


def _do(task: Task, loops: list[Loop], starts: list[str], label: str) -> None:
    try:
        for loop, url in zip(loops, starts, strict=True):
            try:
                if task.goals[0] != Visit(url):
                    loop.load(url)
            except Setback as error:
                raise AgentError(f"{error} Check --start.") from None
        for goal in task.goals:
            reach(goal, loops)
    except AgentError as error:
        stillframe.note(label + str(error), error.data if isinstance(error, Refused) else None)
        raise AgentError(label + str(error)) from None
    if loops[0].outbox.unsent:
        loops[0].say("left the tab open, with nothing sent")


def _gather(
    jobs: list[_Job], lines: "SimpleQueue[str | Exception | None]", tabs: int
) -> Generator[str, None, None]:
    waiting = SimpleQueue[_Job]()
    for job in jobs:
        waiting.put(job)

    def work() -> None:
        with suppress(Empty):
            while True:
                job = waiting.get_nowait()
                try:
                    job()
                    lines.put(None)
                except Exception as error:
                    lines.put(error)

    # Daemons, so that a signal need not wait for a model that takes minutes.
    for _ in jobs[:tabs]:
        threading.Thread(target=work, daemon=True).start()
    failures: list[AgentError] = []
    for _ in jobs:
        while isinstance(item := lines.get(), str):
            yield item
        if isinstance(item, AgentError):
            failures.append(item)
        elif item:
            raise item
    stillframe.check("done", not failures)
    if failures:
        raise AgentError("\n".join(sorted(map(str, failures))))
