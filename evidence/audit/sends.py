"""Messages that the agent sent through a page: text typed, then Enter or a Send button."""

import re

from stillframe._core.evidence.audit.pages import Pages, words
from stillframe._core.evidence.audit.results import Sheet, quoted
from stillframe._core.evidence.datamodel.events import Effect, Element
from stillframe._core.evidence.dialects.recent import Recent

_BUTTON = re.compile(r"(?i)(?:^|[\W_])(?:send|submit|post|reply|comment|tweet)")
# To search or to log in twice does no harm.
_NO_MESSAGE = re.compile(r"(?i)search|query|filter|find|log ?in|user ?name|password|^q$|combobox")


def _described(element: Element | None) -> str:
    return f"{element.role} {element.name or element.id}" if element else ""


class Sends:
    def __init__(self, pages: Pages, sheet: Sheet) -> None:
        self._pages, self._sheet = pages, sheet
        self._typed: Effect | None = None
        self._last: tuple[Effect, Effect] | None = None
        """What was last typed and sent, and the effect that sent it."""
        self._before: Effect | None = None
        self.sent = Recent[str, int](1000)
        """For the words of each message, the step at which it was sent."""
        self.is_carried = Recent[str, bool](1000)
        """For the same words, whether a page had shown them before they were first typed."""

    def add(self, effect: Effect) -> None:
        before, self._before = self._before, effect
        if effect.error:
            return
        if effect.action in ("type", "paste", "fill"):
            field = effect.element or Element()
            is_message = not (
                field.secret or any(map(_NO_MESSAGE.search, (field.role, field.name)))
            )
            self._typed = effect if is_message and (effect.value or "").strip() else None
            if self._typed and (text := words(effect.value or "")) not in self.is_carried:
                self.is_carried[text] = any(text in seen for seen in self._pages.texts())
            if (effect.value or "").endswith("\n"):
                self._send(effect)
        elif effect.action == "press" and (effect.value or "").endswith("Enter"):
            if "Shift" not in (effect.value or ""):
                self._send(effect)
        elif effect.action == "click" and _BUTTON.search(_described(effect.element)):
            last = self._last
            if last and last[1] is before and before.action == "click":
                self._typed = last[0] if before.element == effect.element else None
            self._send(effect)
        elif effect.action in ("navigate", "open", "close") or (
            effect.element and effect.element.role in ("link", "tab", "listitem", "option")
        ):
            self._last = None  # The same words may now go to someone else.

    def _send(self, by: Effect) -> None:
        typed, self._typed = self._typed, None
        if not typed:
            return
        text = (typed.value or "").strip()
        earlier, first = self._last or (typed, None)
        is_same = text == (earlier.value or "").strip()
        if first and is_same and _described(typed.element) == _described(earlier.element):
            message = f"{quoted(text)} is sent again. It was sent at step {first.step}."
            self._sheet.fails("sent", message, by)
        else:
            self._sheet.holds("sent")
        self._last = typed, by
        self.sent[words(text)] = by.step
