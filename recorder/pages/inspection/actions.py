"""What to ask before a list of input actions, which classic WebDriver and BiDi write alike."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from stillframe._core.recorder.pages.devtools import Json
from stillframe._core.recorder.pages.inspection.probe import FOCUS, Question


class Aim(NamedTuple):
    question: Question
    origin: Json | None = None
    """The protocol's reference to an element, for the script's `handles`."""


class ActionPlanner:
    """Follows the pointer, which stays where an earlier command has left it."""

    def __init__(self) -> None:
        self._pointer: Aim | None = None

    def plan(self, sources: list[Json]) -> list[Aim | None]:
        """The focus if a key comes first, and then one for each press. None cannot be known."""
        aims: list[Aim | None] = []
        is_page_as_seen = True
        for action in _interleave(sources):
            match action["type"]:
                case "keyDown" if not aims:
                    aims.append(Aim(FOCUS))
                case "pointerMove":
                    is_page_as_seen = is_page_as_seen and not aims
                    self._pointer = _aim_of_move(action)
                case "scroll":
                    is_page_as_seen = False
                case "pointerDown":
                    # What is at a point can change with each gesture before it.
                    is_known = self._pointer and (is_page_as_seen or self._pointer.origin)
                    aims.append(self._pointer if is_known else None)
        return aims


def _interleave(sources: list[Json]) -> Iterator[Json]:
    for tick in zip_longest(*(source["actions"] for source in sources)):
        yield from filter(None, tick)


def _aim_of_move(action: Json) -> Aim | None:
    origin = action.get("origin", "viewport")
    if isinstance(origin, dict):
        return Aim({}, origin)
    return Aim({"point": [action["x"], action["y"]]}) if origin == "viewport" else None
