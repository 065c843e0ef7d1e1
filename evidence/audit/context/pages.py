"""The text that the agent saw, normalized so that spacing, case and markup do not count."""

import html
import re
import unicodedata
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

from stillframe._core.evidence.datamodel.events import Prompt, Snapshot
from stillframe._core.evidence.seal.hidden_values import has_hole, without_labels

NUMBER = re.compile(r"\d[\d.]*")

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[$£€¥₹⟦]")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_HTML_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
# Other holes hide a value everywhere. These can hide it on a page and leave it in a prompt.
_LOCAL_HOLE = re.compile("⟦(?:FIELD|SITE|PATTERN)")
_PARTIAL_SNAPSHOT = re.compile(r"(?i)Partial|query|locate|find|inspect|evaluate|callFunction")
_MAX_CHARACTERS = 8 << 20
_OVERHEAD_PER_PAGE = 200
_MAX_LINE_LENGTH = 500
_RECENT_TURNS = 8
_REPLY_ROLES = ["assistant", "user"]


def normalize_words(text: str) -> str:
    """Lower-case words, with a space at each end so that `in` matches whole words.

    Numbers lose their formatting: 1,200.50 becomes 1200.5. A hole becomes the word ⟦.
    """
    text = without_labels(text)
    tokens = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    words = [_normalize_number(token) if token[0].isdigit() else token for token in tokens]
    return f" {' '.join(words)} "


def _normalize_number(token: str) -> str:
    token = token.replace(",", "" if _THOUSANDS.fullmatch(token) else ".")
    return token.rstrip("0").rstrip(".") if token.count(".") == 1 else token


def read_markup(text: str) -> list[str]:
    """The normalized words of a text that may be HTML or JSON, with its tags and without any."""
    with_tags = _unescape(text)
    without_tags = _HTML_TAG.sub(" ", with_tags)
    if without_tags == with_tags:
        return [normalize_words(with_tags)]
    return [normalize_words(with_tags), normalize_words(without_tags)]


def _unescape(text: str) -> str:
    return html.unescape(_JSON_ESCAPE.sub(lambda it: chr(int(it[1], 16)) if it[1] else " ", text))


def is_whole_page(snapshot: Snapshot) -> bool:
    return bool(snapshot.elements) and not _PARTIAL_SNAPSHOT.search(snapshot.how)


@dataclass
class PageText:
    text: str
    is_whole_page: bool = False
    _last_found: int = 0

    @classmethod
    def from_words(cls, words: str) -> "PageText":
        """From a text that is normalized already."""
        page = cls(words)
        page.words = words
        return page

    @cached_property
    def words(self) -> str:
        # Lazy, since most pages of a long run are evicted before anything is sought in them.
        return "".join(read_markup(self.text))

    @cached_property
    def numbers(self) -> str:
        return f" {' '.join(NUMBER.findall(self.words))} "

    @cached_property
    def _without_spaces(self) -> str:
        return self.words.replace(" ", "")

    def has_line_with(self, spelling: str, wanted: str) -> bool:
        """A shortcut for `contains`, which normalizes only a line that has this very spelling."""
        # A list of elements is mostly in the order of its page.
        at = self.text.find(spelling, self._last_found)
        if at < 0 and (at := self.text.find(spelling)) < 0:
            return False
        self._last_found = at
        start, end = self.text.rfind("\n", 0, at) + 1, self.text.find("\n", at)
        if not 0 < end - start <= _MAX_LINE_LENGTH:
            return False
        return wanted in normalize_words(_unescape(self.text[start:end]))

    def contains(self, wanted: str) -> bool:
        """Whether it has these normalized words."""
        if wanted in self.words:
            return True
        # Markup can cut a word in two, and some scripts have no spaces.
        return not NUMBER.search(wanted) and wanted.replace(" ", "") in self._without_spaces


class SeenPages:
    """The latest few megabytes of text that the agent saw, by URL."""

    def __init__(self, has_gaps: bool = False) -> None:
        self._pages = OrderedDict[tuple[str | None, str], PageText]()
        self._size = 0
        self._current_urls: set[str | None] = set()
        self._has_prompted = False
        self.has_gaps = has_gaps
        """Whether the record lacks some of what the agent saw, so that absence proves nothing."""
        self.has_holes = False
        self.has_evicted = False
        self.has_images = False
        self.has_snapshots = False

    def __bool__(self) -> bool:
        """Whether any text was seen."""
        return bool(self._pages)

    def mark_gap(self) -> None:
        self.has_gaps = True

    def add_snapshot(self, snapshot: Snapshot) -> None:
        self.has_images |= snapshot.image is not None
        names = [element.name for element in snapshot.elements]
        if not (snapshot.text or names):
            return
        if self._has_prompted:  # The first snapshot after a prompt begins a new look.
            self._current_urls.clear()
            self._has_prompted = False
        self._current_urls.add(snapshot.url)
        self.has_snapshots = True
        text = "\n".join([snapshot.title or "", snapshot.text, *names])
        self.add_text(text, snapshot.url, is_whole_page(snapshot))

    def add_prompt(self, prompt: Prompt) -> None:
        """Count the results of tools, and any images, in a prompt as seen."""
        self._has_prompted = True
        for turn in prompt.messages[-_RECENT_TURNS:]:
            self.has_images |= bool(turn.images)
            if turn.role == "tool":
                self.add_text(turn.text)
        # In a log with no snapshots, the page is what the model is told after each answer.
        if not self.has_snapshots and [turn.role for turn in prompt.messages[-2:]] == _REPLY_ROLES:
            self.add_text(prompt.messages[-1].text)

    def add_text(self, text: str, url: str | None = "", is_whole_page: bool = False) -> None:
        self.has_gaps |= bool(_LOCAL_HOLE.search(text))
        self.has_holes = self.has_holes or has_hole(text)
        key = url, text
        if key not in self._pages:
            self._pages[key] = PageText(text)
            self._size += len(text) + _OVERHEAD_PER_PAGE
        self._pages.move_to_end(key)
        self._pages[key].is_whole_page |= is_whole_page
        while self._size > _MAX_CHARACTERS and len(self._pages) > 1:
            _, evicted = self._pages.popitem(last=False)
            self._size -= len(evicted.text) + _OVERHEAD_PER_PAGE
            self.has_evicted = True

    def current(self) -> list[PageText]:
        """The pages last looked at, newest first."""
        return [
            page for (url, _), page in reversed(self._pages.items()) if url in self._current_urls
        ]

    def kept(self) -> list[PageText]:
        """Every page that is still kept, newest first."""
        return list(reversed(self._pages.values()))
