"""The state of one WebDriver session, and a command as its handler gets it."""

from typing import Any, NamedTuple

from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.dialects.browsers.webdriver.commands import Command
from stillframe._core.evidence.dialects.browsers.webdriver.elements import (
    FoundElement,
    FoundElements,
)
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.page.state import PageState
from stillframe._core.evidence.dialects.payloads import Json


class Session:
    def __init__(self) -> None:
        self.page = PageState()
        """The current window, to which every command goes."""
        self.window: str | None = None
        """Its handle, where the traffic has shown that."""
        self.elements = FoundElements()
        self.alert_text: str | None = None
        """What was typed into a prompt that is still open."""

    def element(self, reference: str) -> Element:
        """An element as it is known by now. The page gets to know it by its id."""
        element = self.elements.get_or_create(reference).to_element()
        self.page.add_elements([element], authoritative=True)
        return element


class SessionCall(NamedTuple):
    """A command with its reply, and the session in which it was given."""

    session: Session
    command: Command
    exchange: Exchange

    @property
    def params(self) -> Json:
        return self.exchange.params

    @property
    def value(self) -> Any:
        """What the driver answered. None if the command failed."""
        return self.exchange.result.get("value")

    @property
    def found(self) -> FoundElement:
        """The record of the element that the path names."""
        return self.session.elements.get_or_create(self.command.reference)

    @property
    def element(self) -> Element:
        return self.session.element(self.command.reference)
