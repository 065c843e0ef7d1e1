"""Remembers what was worked out from each text of a prompt, while later prompts repeat it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

from stillframe._core.evidence.base.recent_cache import RecentCache

T = TypeVar("T")

_OVERHEAD_PER_TEXT = 500


class Memo:
    """An object that keeps the results of functions of itself."""

    def __init__(self) -> None:
        self._results: dict[object, Any] = {}

    def derive(self, function: Callable[[Self], T]) -> T:
        """Call a function on this, once. A lambda will not do, since it is new each time."""
        if function not in self._results:
            self._results[function] = function(self)
        result: T = self._results[function]
        return result


class PromptText(Memo):
    """The text of a message, or another string that a chat sends again at each step."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class PromptTexts:
    """The texts of one run's recent prompts."""

    def __init__(self) -> None:
        self._known = RecentCache[str, PromptText]()

    def read(self, texts: Iterable[str]) -> list[PromptText]:
        """Give all of a prompt's texts at once: those that go unused for long are forgotten."""
        self._known.trim()
        get, add = self._known.get, self._known.add
        return [get(it) or add(it, PromptText(it), len(it) + _OVERHEAD_PER_TEXT) for it in texts]


def with_seams(texts: Iterable[str], separator: str, reach: int) -> Iterator[str]:
    """Each text, and what is around each joint between them.

    A string no longer than `reach` is in one of these just if it is in the joined texts.
    """
    tail = ""
    for text in filter(None, texts):
        yield text
        if tail:
            yield tail + text[:reach]
        tail = (tail + text[-reach:])[-reach:] + separator


def is_in_joined(wanted: str, texts: Iterable[str], separator: str) -> bool:
    """Whether a string is in the texts that are not empty, joined. It makes no copy of them."""
    return not wanted or any(wanted in it for it in with_seams(texts, separator, len(wanted)))
