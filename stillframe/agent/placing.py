"""Which browser each of a task's tabs is in, and on which page it begins."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

from stillframe.agent.browsers import Browser
from stillframe.agent.errors import BadUsage
from stillframe.agent.net import require_url
from stillframe.agent.task import Relay, Task, Visit


class Place(NamedTuple):
    browser: str
    start: str
    """Empty where the user gave none."""


def places_of(
    tasks: Sequence[Task], browsers: Sequence[str], starts: Sequence[str]
) -> list[list[Place]]:
    """A relay has two places, and any other task one."""
    for url in browsers:
        require_url(url, "--browser", "http", "https", "ws", "wss")
    for url in starts:
        require_url(url, "--start", "http", "https", "file")
    counts = [1 + any(isinstance(goal, Relay) for goal in task.goals) for task in tasks]
    if 2 in counts and len(starts) != sum(counts):
        raise BadUsage("A relay is between two chats. Give --start for each of them.")
    for option, given in ("--browser", browsers), ("--start", starts):
        if len(given) not in (0, 1, sum(counts)):
            raise BadUsage(f"Give {option} once, or once for each tab. There are {sum(counts)}.")
    places = map(Place, cycle(browsers), cycle(starts or [""]))
    return [[*islice(places, count)] for count in counts]


def first_page(task: Task, browser: Browser) -> str:
    """Where a task begins if the user gave no start."""
    if isinstance(first := task.goals[0], Visit):
        return first.url
    urls = {url for url in browser.open_urls() if url.startswith(("http:", "https:", "file:"))}
    if len(urls) != 1:
        raise BadUsage(
            f"The browser has {len(urls) or 'no'} web pages open. Say where to begin: --start URL"
        )
    return urls.pop()
