"""What the agent saw, kept as words so that spacing, case and markup do not count."""

import html
import re
import unicodedata
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

from stillframe._core.evidence.datamodel.events import Snapshot

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[$£€¥₹]")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
# Other holes hide a value everywhere. These can hide it on a page and leave it in a prompt.
_WIDE_HOLE = re.compile("⟦(?:FIELD|SITE|PATTERN)")
_PARTIAL = re.compile(r"Partial|query|locate|find|inspect|evaluate|callFunction", re.IGNORECASE)
_MOST_CHARACTERS = 8 << 20


def words(text: str) -> str:
    """With a space at each end, so that `in` matches whole words. 1,200.50 becomes 1200.5."""
    tokens = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return f" {' '.join([_number(it) if it[0].isdigit() else it for it in tokens])} "


def _number(token: str) -> str:
    token = token.replace(",", "" if _THOUSANDS.fullmatch(token) else ".")
    return token.rstrip("0").rstrip(".") if token.count(".") == 1 else token


def holds_words(text: str, wanted: str) -> bool:
    """Both are `words`. Markup can cut a word in two, and some scripts have no spaces."""
    if wanted in text:
        return True
    return not re.search(r"\d", wanted) and wanted.replace(" ", "") in text.replace(" ", "")


def readings(text: str) -> str:
    """The words of a text that may be HTML or JSON, with its tags and without."""
    plain = html.unescape(_ESCAPE.sub(lambda it: chr(int(it[1] or "20", 16)), text))
    bare = _TAG.sub(" ", plain)
    return words(plain) + (words(bare) if bare != plain else "")


@dataclass
class _Seen:
    text: str
    is_whole: bool = False

    @cached_property
    def words(self) -> str:
        """Most pages of a long run are forgotten before anything is sought in them."""
        return readings(self.text)


class Pages:
    """The latest few megabytes of what was seen, by address."""

    def __init__(self) -> None:
        self._texts = OrderedDict[tuple[str | None, str], _Seen]()
        self._size = 0
        self._open: set[str | None] = set()
        self._is_stale = False
        self.has_holes = self.has_forgotten = False
        """Whether the agent saw something that is not here, so that absence proves nothing."""
        self.has_pictures = False
        self.has_snapshots = False

    def see(self, snapshot: Snapshot) -> None:
        self.has_pictures |= snapshot.image is not None
        names = [element.name for element in snapshot.elements]
        if not (snapshot.text or names):
            return
        if self._is_stale:
            self._open, self._is_stale = set(), False
        self._open.add(snapshot.url)
        self.has_snapshots = True
        text = "\n".join([snapshot.title or "", snapshot.text, *names])
        self.add(text, snapshot.url, is_whole=bool(names) and not _PARTIAL.search(snapshot.how))

    def add(self, text: str, url: str | None = "", is_whole: bool = False) -> None:
        self.has_holes |= bool(_WIDE_HOLE.search(text))
        key = url, text
        self._size += 0 if key in self._texts else len(text) + 200
        self._texts[key] = seen = self._texts.pop(key, None) or _Seen(text)
        seen.is_whole |= is_whole
        while self._size > _MOST_CHARACTERS and len(self._texts) > 1:
            (_, forgotten), _ = self._texts.popitem(last=False)
            self._size -= len(forgotten) + 200
            self.has_forgotten = True

    def asked(self) -> None:
        """The next snapshot begins a new look."""
        self._is_stale = True

    def current(self) -> tuple[list[str], bool]:
        """The texts of the pages last looked at, newest first, and whether one is whole."""
        found = [seen for (url, _), seen in reversed(self._texts.items()) if url in self._open]
        return [seen.words for seen in found], any(seen.is_whole for seen in found)

    def texts(self) -> list[str]:
        return [seen.words for seen in reversed(self._texts.values())]
