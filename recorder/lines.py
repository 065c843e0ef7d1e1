"""What stands behind a tap: the live service, or a recording of it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from stillframe._core.evidence.datamodel.entries import Traffic
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.wire.peer import Deliver


class Line(Protocol):
    """The service's end of one connection of the agent's. It carries one call at a time."""

    def send(self, entries: Sequence[Traffic]) -> None: ...

    def pause(self, paused: bool) -> None:
        """The agent reads more slowly than the service writes."""

    def close(self) -> None: ...


Connect = Callable[[Tap, Deliver], Line]


class StandIn(Protocol):
    """Answers in place of some services, or all."""

    def serves(self, name: str) -> bool:
        """Whether the tap of this name is to be answered here and not live."""

    def connect(self, tap: Tap, deliver: Deliver) -> Line: ...
