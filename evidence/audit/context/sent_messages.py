"""Messages that the agent sent through a page: text typed, then Enter or a Send button."""

import re
from typing import NamedTuple

from stillframe._core.evidence.audit.context.pages import SeenPages, normalize_words
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.datamodel.events import Effect, Element

_SEND_BUTTON = re.compile(r"(?i)(?:^|[\W_])(?:send|submit|post|reply|comment|tweet)")
# To search or to log in twice does no harm.
_NOT_A_MESSAGE = re.compile(
    r"(?i)search|query|filter|find|log ?in|user ?name|password|^q$|combobox"
)
_NAVIGATION_ROLES = ("link", "tab", "listitem", "option")
_MAX_MESSAGES = 1000


class SentMessage(NamedTuple):
    typed_by: Effect
    sent_by: Effect
    recipient: int
    """A number that changes whenever the agent may have turned to someone else."""

    @property
    def text(self) -> str:
        return (self.typed_by.value or "").strip()

    @property
    def field(self) -> str:
        return _describe(self.typed_by.element)


class SendTracker:
    """Recognises sent messages in a run's effects."""

    def __init__(self, pages: SeenPages) -> None:
        self._pages = pages
        self._unsent: Effect | None = None
        self._last_message: SentMessage | None = None
        self._last_effect: Effect | None = None
        self._recipient = 0
        self.sent_at = BoundedDict[str, int](_MAX_MESSAGES)
        """For the normalized words of each message, the step at which it was sent."""
        self.texts = BoundedDict[str, None](_MAX_MESSAGES)
        """Each message as it was typed."""
        self.came_from_page = BoundedDict[str, bool](_MAX_MESSAGES)
        """For the same words, whether a page had shown them before they were first typed."""

    def add_effect(self, effect: Effect) -> SentMessage | None:
        """Follow an effect, and return the message that it sent, if any."""
        previous, self._last_effect = self._last_effect, effect
        if effect.error:
            return None
        value = effect.value or ""
        if effect.action in ("type", "paste", "fill"):
            self._add_typed(effect)
            return self._send(effect) if value.endswith("\n") else None
        if effect.action == "press" and value.endswith("Enter"):
            return None if "Shift" in value else self._send(effect)
        if effect.action == "click" and _SEND_BUTTON.search(_describe(effect.element)):
            last = self._last_message
            if last and last.sent_by is previous and previous.action == "click":
                # A second click on the same button sends the same text again.
                self._unsent = last.typed_by if previous.element == effect.element else None
            return self._send(effect)
        if effect.action in ("navigate", "open", "close") or (
            effect.element and effect.element.role in _NAVIGATION_ROLES
        ):
            self._recipient += 1
        return None

    def _add_typed(self, effect: Effect) -> None:
        field, text = effect.element or Element(), effect.value or ""
        is_other_field = _NOT_A_MESSAGE.search(field.role) or _NOT_A_MESSAGE.search(field.name)
        if field.secret or is_other_field or not text.strip():
            self._unsent = None
            return
        self._unsent = effect
        words = normalize_words(text)
        if words not in self.came_from_page:
            self.came_from_page[words] = any(words in page.words for page in self._pages.kept())

    def _send(self, effect: Effect) -> SentMessage | None:
        if not self._unsent:
            return None
        message = SentMessage(self._unsent, effect, self._recipient)
        self._unsent = None
        self._last_message = message
        self.sent_at[normalize_words(message.text)] = effect.step
        self.texts[message.text] = None
        return message


def _describe(element: Element | None) -> str:
    return f"{element.role} {element.name or element.id}" if element else ""
