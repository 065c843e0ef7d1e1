"""What reading a page gives, and the limit on how long that may take."""

import time
from typing import NamedTuple

NON_PROSE_TAGS = ("script", "style", "template", "noscript", "title", "option")

_MIN_SECONDS = 2
_MAX_SECONDS = 20
_CHARACTERS_PER_SECOND = 50_000


class TextNode(NamedTuple):
    """One text node of a page."""

    text: str
    hidden_reason: str
    """Why a person cannot see it, such as "transparent". Empty if they can."""


class UnreadablePage(Exception):
    """A page is too large, too slow or too malformed to tell which of its texts are hidden."""


class PageDeadline:
    """Limits the work on one page, since some markup and selectors take exponential time.

    It counts this thread's CPU time, so that a busy machine gives the same verdicts.
    """

    def __init__(self, characters: int) -> None:
        seconds = min(_MIN_SECONDS + characters / _CHARACTERS_PER_SECOND, _MAX_SECONDS)
        self._end = time.thread_time() + seconds

    def check(self) -> None:
        if time.thread_time() > self._end:
            raise UnreadablePage("it takes too long to read")
