"""Volatile values, which an agent invents anew on each run, and their bindings to recorded ones.

docs/replay.md lists the kinds, and docs/matcher.md says where binding fits in.
"""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from time import localtime, time

from msgspec import Struct

from stillframe._core.replay.match.timestamps import TIMESTAMP_PATTERN, Period

_TEMP_FOLDER = rf"{re.escape(tempfile.gettempdir())}|(?:/private)?/var/folders/\w+/[\w-]+/T|/tmp"
PATTERN_BY_KIND = {
    "boundary": r"(?<=^--)[\w'()+,./:=?-]{12,70}?(?=(?:--)?\r$)",
    "path": rf"(?:{_TEMP_FOLDER})/(?:pytest-of-[\w.-]+/pytest-\d+|[\w.-]*[\w-])",
    "cachebuster": r"(?<=[?&])(?i:_|cb|no_?cache|cache_?bust(?:er)?|ra?nd)=[\w.-]+|=0\.\d{10,}",
    "uuid": r"(?<![\da-fA-F])(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?![\da-fA-F])",
    "id": r"(?<![\da-fA-F])[\da-fA-F]{32}(?![\da-fA-F])",
    "time": TIMESTAMP_PATTERN,
}
# A short id is a few hex digits from either end of a UUID, such as uuid4().hex[:8].
_SHORT_ID = re.compile(rb"(?<![\da-f])[\da-f]{4,31}(?![\da-f])")
_MIN_SHORT_ID_IN_REPLIES = 8  # A shorter one in a reply is more likely some other number.
_MAX_PLAIN_SEARCHES = 50

UuidPairs = Callable[[], Iterable[tuple[bytes, bytes]]]
"""Reads the random bytes of a Python agent's UUIDs so far, in hex: as recorded, and now."""


class Binding(Struct, frozen=True):
    """A value of this replay that stands for a recorded one."""

    kind: str
    recorded: str
    now: str


class Bindings:
    """Translates texts between this replay's volatile values and the recording's.

    `task` is all that the agent was given, in which nothing is volatile. `addresses` maps each
    tap's address to its recorded one. If `strict`, the matcher binds nothing but those.
    """

    def __init__(
        self,
        recorded_period: Period,
        task: bytes,
        addresses: Mapping[str, str],
        *,
        strict: bool,
        read_uuid_pairs: UuidPairs | None = None,
    ) -> None:
        self.strict = strict
        self._recorded_period = recorded_period
        self._started = time()
        self._task = task
        self._addresses = {new.encode(): old.encode() for new, old in addresses.items() if old}
        self._read_uuid_pairs = read_uuid_pairs
        self._bindings: dict[Binding, None] = {}  # An ordered set.
        self._recorded_by_current: dict[bytes, bytes] = {}
        self._current_by_recorded: dict[bytes, bytes] = {}
        self._current_short_ids: dict[bytes, bytes] = {}
        self._value_by_label: dict[bytes, bytes] = {}

    def __iter__(self) -> Iterator[Binding]:
        """The bindings, in the order in which they were made."""
        return iter(self._bindings)

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        groups = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERN_BY_KIND.items())
        return re.compile(groups.encode(), re.MULTILINE)

    def find_values(self, text: bytes) -> set[bytes]:
        """The values in a text that might be volatile."""
        return {match[0] for match in self._pattern.finditer(text)}

    def shape(self, text: bytes) -> bytes:
        """The text with each value that might be volatile replaced by its kind, as in `<uuid>`."""
        return self._pattern.sub(lambda match: f"<{match.lastgroup}>".encode(), text)

    def to_recorded(self, text: bytes) -> bytes:
        """A text of the agent's, with the recorded value in place of each bound one."""
        for new, old in self._addresses.items():
            if new in text:
                text = text.replace(new, old)
                self._list("address", old, new)
        return self._translate(text, self._recorded_by_current)

    def to_current(self, text: bytes) -> bytes:
        """A recorded text, with this replay's value in place of each bound one."""
        for new, old in self._addresses.items():
            text = text.replace(old, new)
        for label, value in self._value_by_label.items():
            text = re.sub(label + rb"(?!\d)", value, text)
        text = self._translate(text, self._current_by_recorded)
        if self._current_short_ids:
            text = replace_short_ids(text, self._current_short_ids)
        return text

    def try_bind(self, recorded: bytes, current: bytes, was_seen: Callable[[bytes], bool]) -> bool:
        """Bind the values in which two texts of one shape differ, if all of them are volatile.

        `was_seen` tells whether a value occurred in the traffic that has been replayed so far.
        """
        find = self._pattern.finditer
        matches = zip(find(recorded), find(current), strict=False)
        pairs = dict.fromkeys((old.lastgroup or "", old[0], new[0]) for old, new in matches)
        # Times need not pair up one to one: two readings may fall in the same second.
        if not _is_one_to_one([(old, new) for kind, old, new in pairs if kind != "time"]):
            return False
        changed = [(kind, old, new) for kind, old, new in pairs if old != new]
        for kind, old, new in changed:
            if kind == "time":
                is_invented = self._were_both_the_present(old, new)
            else:
                is_invented = not was_seen(old) and not was_seen(new)
            if not is_invented or old in self._task or new in self._task:
                return False
        for kind, old, new in changed:
            self._current_by_recorded[old] = new
            if kind != "time":
                self._recorded_by_current[new] = old
            self._list(kind, old, new)
        return True

    def guess_short_ids(self, text: bytes) -> Iterator[dict[bytes, bytes]]:
        """Guesses at the short ids in a text, each a map from current ids to recorded ones."""
        words = set(_SHORT_ID.findall(text))
        if not words or not self._read_uuid_pairs:
            return
        short_ids = {}
        for old, new in self._read_uuid_pairs():
            for word in words:
                if new.startswith(word):
                    short_ids[word] = old[: len(word)]
                elif new.endswith(word):
                    short_ids[word] = old[-len(word) :]
        # Any four digits may look like a short id by chance, so try each alone too.
        for new, old in short_ids.items():
            yield {new: old}
        if len(short_ids) > 1:
            yield short_ids

    def bind_short_ids(self, short_ids: Mapping[bytes, bytes]) -> None:
        for new, old in short_ids.items():
            self._list("id", old, new)
            if len(old) >= _MIN_SHORT_ID_IN_REPLIES:
                self._current_short_ids[old] = new

    def bind_label(self, label: str, value: str) -> None:
        """Bind the label of a hole in a bundle to the value that the agent sent in its place."""
        # The value is the user's secret, so it is not listed.
        self._list("hidden", label.encode(), b"value that the agent sent")
        needs_no_escaping = re.fullmatch(r"[\w@./:~-]+", value, re.ASCII)
        if needs_no_escaping:
            self._value_by_label[label.encode()] = value.encode()

    def _list(self, kind: str, recorded: bytes, current: bytes) -> None:
        self._bindings[Binding(kind, recorded.decode(), current.decode())] = None

    def _translate(self, text: bytes, table: dict[bytes, bytes]) -> bytes:
        # The pattern is slow, and for a few values a plain search can rule it out.
        if len(table) < _MAX_PLAIN_SEARCHES and not any(value in text for value in table):
            return text
        return self._pattern.sub(lambda match: table.get(match[0], match[0]), text)

    def _were_both_the_present(self, recorded: bytes, current: bytes) -> bool:
        if not self._recorded_period.includes(recorded.decode()):
            return False
        utc_offset = localtime().tm_gmtoff
        # A Python agent's clock runs from the recorded start, and any other's from today.
        on_replayed_clock = self._recorded_period._replace(utc_offset=utc_offset)
        on_real_clock = Period(self._started, time(), utc_offset)
        timestamp = current.decode()
        return on_replayed_clock.includes(timestamp) or on_real_clock.includes(timestamp)


def replace_short_ids(text: bytes, replacements: Mapping[bytes, bytes]) -> bytes:
    return _SHORT_ID.sub(lambda match: replacements.get(match[0], match[0]), text)


def _is_one_to_one(pairs: list[tuple[bytes, bytes]]) -> bool:
    return len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})
