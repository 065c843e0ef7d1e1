"""Values that an agent invents anew on each run, and their bindings to the recorded ones."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from time import localtime, time

from msgspec import Struct

from stillframe._core.replay import moments
from stillframe._core.replay.moments import Period

_TEMPORARY = rf"{re.escape(tempfile.gettempdir())}|(?:/private)?/var/folders/\w+/[\w-]+/T|/tmp"
_KINDS = {
    "boundary": r"(?<=^--)[\w'()+,./:=?-]{12,70}?(?=(?:--)?\r$)",
    "path": rf"(?:{_TEMPORARY})/(?:pytest-of-[\w.-]+/pytest-\d+|[\w.-]*[\w-])",
    "cachebuster": r"(?<=[?&])(?i:_|cb|no_?cache|cache_?bust(?:er)?|ra?nd)=[\w.-]+|=0\.\d{10,}",
    "uuid": r"(?<![\da-fA-F])(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?![\da-fA-F])",
    "id": r"(?<![\da-fA-F])[\da-fA-F]{32}(?![\da-fA-F])",
    "time": moments.PATTERN,
}
_HEX_WORD = re.compile(rb"(?<![\da-f])[\da-f]{4,31}(?![\da-f])")


def with_pieces(text: bytes, table: Mapping[bytes, bytes]) -> bytes:
    return _HEX_WORD.sub(lambda found: table.get(found[0], found[0]), text)


class Binding(Struct, frozen=True):
    kind: str
    recorded: str
    now: str


class Bindings:
    """`task` is all that the agent was given, and `addresses` maps each tap's to its old one."""

    def __init__(
        self, recorded: Period, task: bytes, addresses: Mapping[str, str], *, strict: bool
    ) -> None:
        self.strict = strict
        self.made: dict[Binding, None] = {}
        self._recorded, self._began = recorded, time()
        self._task = task
        self._addresses = {new.encode(): old.encode() for new, old in addresses.items() if old}
        self._to_old: dict[bytes, bytes] = {}
        self._to_new: dict[bytes, bytes] = {}
        self._pieces: dict[bytes, bytes] = {}
        self.labels: dict[bytes, bytes] = {}
        """For a bundle, the value that the agent sent in the place of each label."""
        self.drawn: Callable[[], Iterable[tuple[bytes, bytes]]] = tuple
        """The random bytes of a Python agent's UUIDs, in hex: as recorded, and now."""

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        kinds = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items())
        return re.compile(kinds.encode(), re.MULTILINE)

    def tokens(self, text: bytes) -> set[bytes]:
        return {found[0] for found in self._pattern.finditer(text)}

    def shape(self, text: bytes) -> bytes:
        """The text with each value that might be volatile replaced by its kind."""
        return self._pattern.sub(lambda found: f"<{found.lastgroup}>".encode(), text)

    def as_recorded(self, text: bytes) -> bytes:
        for new, old in self._addresses.items():
            if new in text:
                text = text.replace(new, old)
                self.made[Binding("address", old.decode(), new.decode())] = None
        return self._translated(text, self._to_old)

    def as_now(self, text: bytes) -> bytes:
        for new, old in self._addresses.items():
            text = text.replace(old, new)
        for label, value in self.labels.items():
            text = re.sub(label + rb"(?!\d)", value, text)
        text = self._translated(text, self._to_new)
        return with_pieces(text, self._pieces) if self._pieces else text

    def _translated(self, text: bytes, table: dict[bytes, bytes]) -> bytes:
        # The pattern is slow, and for a few values a plain search can rule it out.
        if len(table) < 50 and not any(value in text for value in table):
            return text
        return self._pattern.sub(lambda found: table.get(found[0], found[0]), text)

    def bind(self, recorded: bytes, now: bytes, has_passed: Callable[[bytes], bool]) -> bool:
        """Bind the values in which two texts of one shape differ, if all of them are volatile.

        `has_passed` tells whether a value was in the recorded traffic that is already behind us.
        """
        tokens = zip(self._pattern.finditer(recorded), self._pattern.finditer(now), strict=False)
        pairs = dict.fromkeys((old.lastgroup or "", old[0], new[0]) for old, new in tokens)
        changed = [(kind, old, new) for kind, old, new in pairs if old != new]
        # Times need not pair up one to one: two readings may fall in the same second.
        ids = [(old, new) for kind, old, new in pairs if kind != "time"]
        if not len(ids) == len(dict(ids)) == len({new for _, new in ids}):
            return False
        for kind, old, new in changed:
            if kind == "time":
                is_invented = self._is_present(old, new)
            else:
                is_invented = not has_passed(old) and not has_passed(new)
            if not is_invented or old in self._task or new in self._task:
                return False
        for kind, old, new in changed:
            self._to_new[old] = new
            if kind != "time":
                self._to_old[new] = old
            self.made[Binding(kind, old.decode(), new.decode())] = None
        return True

    def pieces(self, text: bytes) -> Iterator[dict[bytes, bytes]]:
        """Guesses at short ids that were cut from a fresh UUID, each with its recorded twin."""
        if not (words := set(_HEX_WORD.findall(text))):
            return
        twins = {}
        for old, new in self.drawn():
            for word in words:
                if new.startswith(word):
                    twins[word] = old[: len(word)]
                elif new.endswith(word):
                    twins[word] = old[-len(word) :]
        # Any four digits may look like such a piece by chance, so try each alone too.
        yield from ({new: old} for new, old in twins.items())
        if len(twins) > 1:
            yield twins

    def bind_pieces(self, twins: dict[bytes, bytes]) -> None:
        for new, old in twins.items():
            self.made[Binding("id", old.decode(), new.decode())] = None
            if len(old) >= 8:  # A shorter one in a reply is more likely some other number.
                self._pieces[old] = new

    def _is_present(self, old: bytes, new: bytes) -> bool:
        offset = localtime().tm_gmtoff
        # A Python agent's clock runs from the recorded start, any other's from today.
        periods = self._recorded._replace(utc_offset=offset), Period(self._began, time(), offset)
        return self._recorded.holds(old.decode()) and any(p.holds(new.decode()) for p in periods)
