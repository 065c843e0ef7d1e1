"""What the inspector needs of a browser protocol, and the script that they all run in the page."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from stillframe._core.evidence.datamodel.entries import Traffic
from stillframe._core.evidence.datamodel.events import Element, Image, Snapshot
from stillframe._core.evidence.datamodel.inspections import SecretFields

SCRIPT = Path(__file__).with_name("inspect.js").read_text(encoding="utf-8")
MAX_DEPTH = 8
"""How many frames of other origins, and closed shadow roots, are entered in one look."""

Question = dict[str, Any]
"""What the script is asked. inspect.js lists the keys."""
FOCUS: Question = {"focus": True}
STILL: Question = {"still": True}

Look = Callable[[], Awaitable[Sequence[Element | None]]]
"""Finds the elements that one command is about to act on. None stands for one that was not seen."""


async def look_at_nothing() -> list[Element]:
    """The look before a screenshot, for which only the page's secret fields are wanted."""
    return []


class Probe(Protocol):
    """Asks one browser about its pages, in the protocol that the agent speaks to it."""

    last_used: float
    """When the agent last used a tab, on the monotonic clock. 0 if it has none."""

    def plan_look(self, command: Traffic) -> Look | None:
        """The look to take before a command is passed on. None if it acts on no element."""

    def take_own(self, entry: Traffic) -> bool:
        """See an entry from the browser. True if it is ours, and so not for the agent."""

    async def take_still(self) -> Snapshot:
        """A picture of the tab that the agent last used."""

    async def ask_tab(self, question: Question) -> "Answer":
        """Run the script in the tab that the agent last used."""


class Answer(Struct):
    """What the script says. It runs among the page's own scripts, so its types are checked."""

    element: Element | None = None
    frame: bool = False
    """The script came to a frame that it cannot enter."""
    point: tuple[float, float] | None = None
    """The point that was asked about, in the innermost frame."""
    url: str | None = None
    title: str | None = None
    elements: tuple[Element, ...] = ()
    secrets: SecretFields | None = None

    @property
    def inner_question(self) -> Question:
        """What to ask of the frame or the shadow root at which the script stopped."""
        return {"point": self.point} if self.point else FOCUS

    def to_still(self, media_type: str, base64: str) -> Snapshot:
        image = Image(url=f"data:{media_type};base64,{base64}")
        return Snapshot(url=self.url, title=self.title, elements=self.elements, image=image)


def parse_answer(text: str) -> Answer:
    """Raises ValueError."""
    return msgspec.json.decode(text, type=Answer)
