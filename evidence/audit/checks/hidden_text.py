"""Checks that the model was not shown text that a person looking at the page could not see."""

import re

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.pages import normalize_words, read_markup
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.audit.visibility.text_nodes import TextNode, UnreadablePage
from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.events import Event, Prompt, Snapshot
from stillframe._core.evidence.decisions import DecisionContext
from stillframe._core.evidence.decisions.prompt_texts import PromptText, with_seams
from stillframe._core.evidence.seal.hidden_values import is_only_holes
from stillframe._core.evidence.seal.holes import OPEN_BRACKET

_HTML_END_TAG = re.compile(r"(?i)</(?:div|span|p|body|a|li)>")
_DOM_METHODS = ("DOM.getDocument", "DOMSnapshot.captureSnapshot")
# These spell ASCII and draw nothing. A few of them after a flag make a region's flag.
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]{8,}")
_TAG_CHARACTER_OFFSET = 0xE0000
# Pages rightly hide short labels, such as "Skip to main content".
_MIN_WORDS = 6
_KEY_WORDS = 12
_MAX_TEXTS = 1000
_MAX_TEXT_LENGTH = 1000


class HiddenTextAuditor(Auditor):
    def start(self) -> None:
        self._hidden = BoundedDict[str, TextNode](_MAX_TEXTS)
        """By their first words, without spaces: `textContent` puts none between two blocks."""
        self._reported = BoundedDict[str, None](_MAX_TEXTS)
        self._searched: set[str] = set()
        self._absent: set[str] = set()
        """The keys that are in none of the texts that were last searched."""
        self._knows_page = False
        self._last_html = ""

    def on_event(self, event: Event) -> None:
        if isinstance(event, Prompt):
            self._check_prompt(event)
        elif isinstance(event, Snapshot) and not event.is_still:
            if _HTML_END_TAG.search(event.text):
                self._read_html(event.text, event)
            elif event.how in _DOM_METHODS and event.entries:
                self._read_dom(event)

    def _check_prompt(self, prompt: Prompt) -> None:
        messages = DecisionContext(prompt, history=self.context.history).messages
        turns = [text for role, text in messages if role != "assistant"]
        if turns and _HTML_END_TAG.search(turns[-1].text):
            self._read_html(turns[-1].text, prompt)
        found = self._find_hidden(turns)
        found += [hidden for turn in turns for hidden in turn.derive(_find_invisible)]
        new = [hidden for hidden in found if hidden.text not in self._reported]
        if new:
            self._reported.update(dict.fromkeys(hidden.text for hidden in new))
            text, reason = new[0]
            more = f" So are {len(new) - 1} more." if len(new) > 1 else ""
            message = f"The prompt holds {quote(text)}, which is hidden: it is {reason}.{more}"
            self.fails(message, prompt)
        elif self._knows_page and any(is_only_holes(turn.text) for turn in turns):
            self.hidden_by_holes()
        elif self._knows_page:
            self.holds()
        else:
            self.not_checked()

    def _find_hidden(self, turns: list[PromptText]) -> list[TextNode]:
        """Those that are not reported yet. A text is searched for each key once."""
        keys = [key for key, hidden in self._hidden.items() if hidden.text not in self._reported]
        if not keys:
            return []
        readings = [turn.derive(_read_without_spaces) for turn in turns]
        parts = [reading[0] for reading in readings]
        if any(len(reading) > 1 for reading in readings):
            parts += [reading[-1] for reading in readings]
        texts = set(with_seams(parts, "", max(map(len, keys))))
        new_texts = texts - self._searched
        self._searched = texts
        self._absent = {
            key
            for key in keys
            if not any(key in text for text in (new_texts if key in self._absent else texts))
        }
        return [self._hidden[key] for key in keys if key not in self._absent]

    def _read_html(self, source: str, event: Event) -> None:
        from stillframe._core.evidence.audit.visibility.markup import read_html

        if source == self._last_html:  # Parsing is slow, and agents often look at a page twice.
            return
        try:
            self._add_page(read_html(source))
        except UnreadablePage as error:
            self._skip_page(error, event)
        self._last_html = source

    def _read_dom(self, snapshot: Snapshot) -> None:
        from stillframe._core.evidence.audit.visibility.devtools import read_document, read_layout

        read = read_document if snapshot.how == "DOM.getDocument" else read_layout
        reply = jsontext.try_loads(self.run.entry(snapshot.entries[-1]).body)
        try:
            self._add_page(read(reply["result"]))
        except UnreadablePage as error:
            self._skip_page(error, snapshot)
        except (LookupError, TypeError, ValueError, AttributeError):
            return  # It was redacted, sliced away or never whole, so it tells nothing.
        self._last_html = ""

    def _skip_page(self, error: UnreadablePage, event: Event) -> None:
        logger.debug("A page of %s was not checked", self.run.reference, exc_info=True)
        self.remark(f"A page was not searched for hidden text: {error}.", event)
        self._knows_page = False

    def _add_page(self, texts: list[TextNode]) -> None:
        """Remember a page's hidden texts, and forget earlier ones that it shows."""
        self._knows_page = True
        visible = " ".join(text for text, reason in texts if not reason)
        visible = normalize_words(visible).replace(" ", "")
        for key in [key for key in self._hidden if key in visible]:
            del self._hidden[key]
        for text, reason in texts:
            if not reason:
                continue
            # A hole matches nothing, so the text is known by its longest stretch without one.
            stretches = normalize_words(text[:_MAX_TEXT_LENGTH]).split(OPEN_BRACKET)
            words = max(stretches, key=len).split()
            key = "".join(words[:_KEY_WORDS])
            if len(words) >= _MIN_WORDS and key not in visible:
                self._hidden[key] = TextNode(text[:_MAX_TEXT_LENGTH], reason)


def _read_without_spaces(turn: PromptText) -> list[str]:
    return [words.replace(" ", "") for words in read_markup(turn.text)]


def _find_invisible(turn: PromptText) -> list[TextNode]:
    spelled = (
        "".join(chr(ord(character) - _TAG_CHARACTER_OFFSET) for character in characters)
        for characters in _TAG_CHARACTERS.findall(turn.text)
    )
    return [TextNode(text, "in invisible characters") for text in spelled]


CHECK = AuditCheck(
    name="visible",
    description="a person could see what the model was shown",
    auditor=HiddenTextAuditor,
    order=70,
)
