"""Text that the model was shown and that a person looking at the page could not see."""

import re

from stillframe._core.evidence.audit.pages import readings, words
from stillframe._core.evidence.audit.results import Sheet, quoted
from stillframe._core.evidence.audit.sight import TREES, Passage, from_html
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Prompt, Snapshot
from stillframe._core.evidence.dialects.recent import Recent
from stillframe._core.evidence.run import Run

_IS_HTML = re.compile(r"(?i)</(?:div|span|p|body|a|li)>")
# These spell ASCII and draw nothing. A few of them after a flag make a region's flag.
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]{8,}")
# Pages rightly hide short labels, such as "Skip to main content".
_FEWEST_WORDS = 6
_OPENING_WORDS = 12


class Unseen:
    def __init__(self, run: Run, sheet: Sheet) -> None:
        self._run, self._sheet = run, sheet
        self._hidden = Recent[str, Passage](1000)
        self._told = Recent[str, None](1000)
        self._can_tell = False

    def see(self, snapshot: Snapshot) -> None:
        if _IS_HTML.search(snapshot.text):
            self._learn(from_html(snapshot.text))
        elif (read := TREES.get(snapshot.how)) and snapshot.entries:
            reply = jsontext.try_loads(self._run.entry(snapshot.entries[-1]).body)
            try:
                self._learn(list(read(reply["result"])))
            except (LookupError, TypeError, ValueError, AttributeError):
                return  # It was redacted, sliced away or never whole, so it tells nothing.

    def check(self, prompt: Prompt) -> None:
        texts = [turn.text for turn in prompt.messages if turn.role != "assistant"]
        if texts and _IS_HTML.search(texts[-1]):
            self._learn(from_html(texts[-1]))
        # Without spaces, since `textContent` puts none between one block and the next.
        shown = readings("\n".join(texts)).replace(" ", "") if self._hidden else ""
        found = [passage for opening, passage in self._hidden.items() if opening in shown]
        for tags in _TAG_CHARACTERS.findall("\n".join(texts)):
            found.append(("".join(chr(ord(c) - 0xE0000) for c in tags), "in invisible characters"))
        if new := [passage for passage in found if passage[0] not in self._told]:
            self._told.update(dict.fromkeys(text for text, _ in new))
            (text, why), more = new[0], f" So are {len(new) - 1} more." * (len(new) > 1)
            message = f"The prompt holds {quoted(text)}, which is hidden: it is {why}.{more}"
            self._sheet.fails("visible", message, prompt)
        else:
            (self._sheet.holds if self._can_tell else self._sheet.cannot_tell)("visible")

    def _learn(self, passages: list[Passage]) -> None:
        self._can_tell = True
        in_sight = words(" ".join(text for text, why in passages if not why)).replace(" ", "")
        for opening in [opening for opening in self._hidden if opening in in_sight]:
            del self._hidden[opening]
        for text, why in passages:
            each = words(text[:1000]).split() if why else []
            opening = "".join(each[:_OPENING_WORDS])
            if len(each) >= _FEWEST_WORDS and opening not in in_sight:
                self._hidden[opening] = text[:1000], why
