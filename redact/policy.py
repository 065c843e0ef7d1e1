"""A policy: all of an author's choices for a bundle, as a value and as a TOML file."""

import codecs
import json
import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle.manifest import KINDS, Kind, Slice
from stillframe._core.evidence.seal.holes import CLASSES
from stillframe._core.evidence.store import files

_RANGE = re.compile(r"(\d+(?:\.\d+)?)? *([:-]|\.\.|$) *(\d+(?:\.\d+)?)?")


class Mistake(BadInput):
    def __init__(self, key: str, problem: str, item: str = "") -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.item = key, item


class Policy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    hide: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    """Regular expressions. Where one has a group, that is the secret."""
    fields: tuple[str, ...] = ()
    """JSON keys, or the ends of dotted paths."""
    hosts: tuple[str, ...] = ()
    names: bool | str = False
    """Whether to look for people's names, or with which model."""
    keep: tuple[str, ...] = ()
    """Exceptions: values and field names, or globs for them."""
    off: tuple[str, ...] = ()
    """Rules not to apply."""
    runs: str = ":"
    steps: str = ":"
    seconds: str = ":"
    kinds: tuple[Kind, ...] = KINDS
    root: str | None = None
    """The root to publish against, if the series has grown since."""
    html: bool = False
    """Whether the bundle has a report."""

    def __post_init__(self) -> None:
        for mistake in self._mistakes():
            raise mistake
        _bounds("runs", self.runs)
        self.slice()

    def _mistakes(self) -> Iterator[Mistake]:
        for key in ("hide", "patterns", "fields", "hosts", "keep", "off", "kinds"):
            if isinstance(items := getattr(self, key), str):
                yield Mistake(key, "give a list of texts, and not one text.")
            if not all(item.strip() for item in items):
                yield Mistake(key, "an item is empty. Is a variable not set?")
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except (re.error, RecursionError, OverflowError) as error:
                yield Mistake("patterns", f"this is no regular expression ({error}).", pattern)
        for key, known in ("off", CLASSES), ("kinds", KINDS):
            for item in set(getattr(self, key)).difference(known):
                yield Mistake(key, f"{item!r} is not one of {', '.join(known)}.", item)
        for host in self.hosts:
            if not re.fullmatch(r"[\w.-]+(:\d+)?", host):
                yield Mistake("hosts", f"give only a name, such as example.com, not {host}.", host)

    def slice(self) -> Slice:
        steps, ms = _bounds("steps", self.steps), _bounds("seconds", self.seconds, 1000)
        return Slice(steps, ms, tuple(kind for kind in KINDS if kind in self.kinds))

    def has_run(self, position: int) -> bool:
        low, high = _bounds("runs", self.runs)
        return (low or 0) <= position <= (position if high is None else high)

    def spares(self, rule: str, value: str) -> bool:
        """Whether an exception covers what a rule found. None covers a value in `hide`."""
        if rule in self.off:
            return rule != "SECRET"
        low = value.lower()
        kept = (keep.lower() for keep in self.keep)
        return rule != "SECRET" and any(low == keep or fnmatchcase(low, keep) for keep in kept)

    def hiding(self, value: str) -> Self:
        """With this value hidden, and no exception for it."""
        keep = tuple(item for item in self.keep if item != value)
        return replace(self, hide=tuple(dict.fromkeys((*self.hide, value))), keep=keep)

    def keeping(self, value: str) -> Self:
        """With an exception for this value."""
        hide = tuple(item for item in self.hide if item != value)
        return replace(self, keep=tuple(dict.fromkeys((*self.keep, value))), hide=hide)

    def to_toml(self) -> str:
        default = asdict(Policy())
        lines = [f"{k} = {_toml(v)}\n" for k, v in asdict(self).items() if v != default[k]]
        return "".join(["# This file names secrets. Keep it private.\n", *lines])

    def save(self, path: str | PathLike[str]) -> None:
        """Write it so that only its owner can read it."""
        files.replace(Path(path), self.to_toml().encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        text = saved_text(Path(path).read_bytes(), path)
        try:
            settings = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = " Put a pattern in 'single quotes'." if "\\" in str(error) else ""
            raise BadInput(f"{path} is not TOML: {error}.{hint}") from None
        try:
            return cls(**{key.lower(): _setting(key, value) for key, value in settings.items()})
        except Mistake as mistake:
            raise BadInput(f"{path}, line {_line_of(mistake, text)}, {mistake}") from None


def saved_text(data: bytes, name: object) -> str:
    """A text file, however it was saved."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:  # A guess at its encoding could leave a secret unhidden.
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return re.sub("\r\n?", "\n", text)


def _bounds(key: str, text: str, scale: int = 1) -> tuple[int | None, int | None]:
    found = _RANGE.fullmatch(text.strip())
    ends = [found[1], found[3] if found[2] else found[1]] if found else []
    numbers = [float(end) * scale for end in ends if end]
    if not text or not ends or not all(isfinite(n) and (scale > 1 or n % 1 == 0) for n in numbers):
        raise Mistake(key, f"{text!r} is no range. Write 3:7, 3:, :7 or 3.")
    if numbers != sorted(numbers) or (scale == 1 and 0 in numbers):
        raise Mistake(key, f"{text} is out of order. Count from 1, and put the lower end first.")
    low, high = (round(float(end) * scale) if end else None for end in ends)
    return low, high


def _setting(key: str, value: Any) -> Any:
    types = {field.name: field.type for field in msgspec.structs.fields(Policy)}
    if (name := key.lower()) not in types:
        close = get_close_matches(name, types, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Use {', '.join(types)}."
        raise Mistake(key, f"there is no such setting. {hint}")
    if isinstance(getattr(Policy(), name), tuple):
        items = value if isinstance(value, list) else [value]
        if not all(type(item) in (str, int) for item in items):
            raise Mistake(key, 'give a list of texts, such as ["a", "b"].')
        case = {"off": str.upper, "kinds": str.lower}.get(name, str)
        return tuple(case(str(item)) for item in items)
    if name in ("runs", "steps", "seconds"):
        return ":".join(map(str, value)) if isinstance(value, list) else str(value)
    try:
        return msgspec.convert(value, types[name])
    except msgspec.ValidationError as error:
        raise Mistake(key, f"{error}.") from None


def _line_of(mistake: Mistake, text: str) -> int:
    key = re.search(rf"(?im)^[ \t\[\"']*{re.escape(mistake.key)}\b", text)
    start = key.start() if key else 0
    return text.count("\n", 0, max(start, text.find(mistake.item, start))) + 1


def _toml(value: Any) -> str:
    if isinstance(value, tuple):
        return "[\n" + "".join(f"    {_toml(item)},\n" for item in value) + "]"
    # TOML has no way to write half of an emoji. What is left of such a value still matches.
    text = json.dumps(value, ensure_ascii=False).encode(errors="ignore").decode()
    return text.replace("\x7f", "\\u007f")
