"""Telling a poll or a heartbeat from a write by its rhythm, where its name does not tell."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from stillframe._core.replay.live.agent_actions import AgentActions

Item = TypeVar("Item")

_NUMBER = re.compile(rb"\d+(?:\.\d+)?")
# A loop that sends one request after another is quicker than this, or less even.
_MIN_INTERVAL_SECONDS = 0.15
_MAX_INTERVAL_RATIO = 1.5


def shape_of(key: bytes) -> bytes:
    """A request's key without the numbers of its query and body, such as a counter."""
    path, _, rest = key.partition(b"\n")
    return b"%b\n%b" % (path, _NUMBER.sub(b"0", rest))


def find_timed(
    actions: AgentActions,
    items: Sequence[Item],
    describe: Callable[[Item], tuple[bytes, int, float]],
) -> dict[bytes, list[Item]]:
    """By shape, the requests that came three times at an even pace while the agent did nothing.

    `describe` gives a request's key, its entry and its time.
    """

    def is_timed(three: Sequence[Item]) -> bool:
        (_, start, first), (_, _, second), (_, end, third) = map(describe, three)
        short, long = sorted([second - first, third - second])
        if short < _MIN_INTERVAL_SECONDS or long > short * _MAX_INTERVAL_RATIO:
            return False
        return not actions.has_acted_between(start, end)

    by_shape = defaultdict[bytes, list[Item]](list)
    for item in items:
        by_shape[shape_of(describe(item)[0])].append(item)
    return {
        shape: group
        for shape, group in by_shape.items()
        if any(is_timed(group[at : at + 3]) for at in range(len(group) - 2))
    }
