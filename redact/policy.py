"""A policy: all of an author's choices for a bundle, as a value and as a TOML file."""

import json
import re
import tomllib
from difflib import get_close_matches
from fnmatch import fnmatchcase
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from stillframe._core.evidence.base import encoding
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.patterns import compile_regex
from stillframe._core.evidence.bundle.manifest import RECORD_KINDS, RecordKind, Slice
from stillframe._core.evidence.seal.holes import HOLE_CLASSES
from stillframe._core.evidence.store import files
from stillframe._core.redact.picture_regions import parse_region

_RANGE = re.compile(r"(\d+(?:\.\d+)?)? *([:-]|\.\.|$) *(\d+(?:\.\d+)?)?")


class PolicyError(BadInput):
    """A wrong setting. `key` and `item` locate it in a policy file."""

    def __init__(self, key: str, problem: str, item: str = "") -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.item = key, item


class Policy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a bundle hides, keeps and leaves out."""

    hide: tuple[str, ...] = ()
    """Values to hide, whatever the rules find."""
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
    """Hole classes not to hide, such as PHONE."""
    runs: str = ":"
    steps: str = ":"
    seconds: str = ":"
    kinds: tuple[RecordKind, ...] = RECORD_KINDS
    root: str | None = None
    """The root to publish against, if the series has grown since."""
    traffic: bool = False
    """Whether to publish even the traffic that no step shows and that a replay does not need."""
    html: bool = False
    """Whether the bundle has a report."""
    profile: bool | str = True
    """Whether to hide what the author's profile names, if there is one, or which file to use."""
    pictures: bool = False
    """Whether to publish the pictures that can be searched, with hidden text covered in them."""
    cover: tuple[str, ...] = ()
    """More regions to cover, such as `BINARY3:40,120,300,24`."""
    gitleaks: tuple[str, ...] = ()
    """The paths of gitleaks rule files, whose rules are applied too."""

    def __post_init__(self) -> None:
        self._validate()
        for region in self.cover:
            try:
                parse_region(region)
            except ValueError as error:
                raise PolicyError("cover", str(error), region) from None
        _parse_range("runs", self.runs)
        self.slice()

    def _validate(self) -> None:
        for key in (
            "hide",
            "patterns",
            "fields",
            "hosts",
            "gitleaks",
            "keep",
            "off",
            "kinds",
            "cover",
        ):
            items = getattr(self, key)
            if isinstance(items, str):
                raise PolicyError(key, "give a list of texts, and not one text.")
            if not all(item.strip() for item in items):
                raise PolicyError(key, "an item is empty. Is a variable not set?")
        for pattern in self.patterns:
            try:
                compile_regex(pattern)
            except re.error as error:
                raise PolicyError(
                    "patterns", f"this is no regular expression ({error}).", pattern
                ) from None
        for key, known in ("off", HOLE_CLASSES), ("kinds", RECORD_KINDS):
            for item in set(getattr(self, key)).difference(known):
                raise PolicyError(key, f"{item!r} is not one of {', '.join(known)}.", item)
        for host in self.hosts:
            if not re.fullmatch(r"[\w.-]+(:\d+)?", host):
                raise PolicyError(
                    "hosts", f"give only a name, such as example.com, not {host}.", host
                )

    def slice(self) -> Slice:
        steps = _parse_range("steps", self.steps)
        milliseconds = _parse_range("seconds", self.seconds, scale=1000)
        return Slice(
            steps, milliseconds, tuple(kind for kind in RECORD_KINDS if kind in self.kinds)
        )

    def has_run(self, position: int) -> bool:
        low, high = _parse_range("runs", self.runs)
        return (low or 0) <= position <= (position if high is None else high)

    def spares(self, hole_class: str, value: str) -> bool:
        """Whether `off` or `keep` exempts what a rule found. Nothing exempts a value in `hide`."""
        if hole_class == "SECRET":
            return False
        if hole_class in self.off:
            return True
        value = value.lower()
        return any(value == glob or fnmatchcase(value, glob) for glob in map(str.lower, self.keep))

    def hiding(self, value: str) -> Self:
        """A copy with this value hidden, and no exception for it."""
        keep = tuple(item for item in self.keep if item != value)
        return replace(self, hide=tuple(dict.fromkeys((*self.hide, value))), keep=keep)

    def keeping(self, value: str) -> Self:
        """A copy with an exception for this value."""
        hide = tuple(item for item in self.hide if item != value)
        return replace(self, keep=tuple(dict.fromkeys((*self.keep, value))), hide=hide)

    def to_toml(self) -> str:
        default = asdict(Policy())
        lines = [
            f"{key} = {_to_toml_value(value)}\n"
            for key, value in asdict(self).items()
            if value != default[key]
        ]
        return "".join(["# This file names secrets. Keep it private.\n", *lines])

    def save(self, path: str | PathLike[str]) -> None:
        """Write it so that only its owner can read it."""
        files.write_atomically(Path(path), self.to_toml().encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        text = decode_secrets_file(Path(path).read_bytes(), path)
        try:
            settings = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = " Put a pattern in 'single quotes'." if "\\" in str(error) else ""
            raise BadInput(f"{path} is not TOML: {error}.{hint}") from None
        try:
            policy = cls(
                **{key.lower(): _parse_setting(key, value) for key, value in settings.items()}
            )
        except PolicyError as error:
            raise BadInput(f"{path}, line {_find_line_number(error, text)}, {error}") from None
        rule_files = (Path(path).parent / Path(name).expanduser() for name in policy.gitleaks)
        return replace(policy, gitleaks=tuple(str(it.absolute()) for it in rule_files))


def decode_secrets_file(data: bytes, name: object) -> str:
    """The text of a policy or a list of values: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        # Unicode only: a guess at another encoding could leave a secret unhidden.
        text = encoding.decode(data, encoding.UNICODE)
    except UnicodeError:
        raise BadInput(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    return re.sub("\r\n?", "\n", text)


def _parse_range(key: str, text: str, scale: int = 1) -> tuple[int | None, int | None]:
    """The ends of a range such as 3:7, times `scale`. Unscaled, they are whole and count from 1."""
    not_a_range = PolicyError(key, f"{text!r} is no range. Write 3:7, 3:, :7 or 3.")
    match = _RANGE.fullmatch(text.strip())
    if not text or not match:
        raise not_a_range
    first, separator, last = match.groups()
    low, high = (
        float(end) * scale if end else None for end in (first, last if separator else first)
    )
    numbers = [end for end in (low, high) if end is not None]
    if not all(isfinite(end) and (scale > 1 or end.is_integer()) for end in numbers):
        raise not_a_range
    if numbers != sorted(numbers) or (scale == 1 and 0 in numbers):
        raise PolicyError(
            key, f"{text} is out of order. Count from 1, and put the lower end first."
        )
    return (None if low is None else round(low)), (None if high is None else round(high))


def _parse_setting(key: str, value: Any) -> Any:
    types = {field.name: field.type for field in msgspec.structs.fields(Policy)}
    name = key.lower()
    if name not in types:
        close = get_close_matches(name, types, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Use {', '.join(types)}."
        raise PolicyError(key, f"there is no such setting. {hint}")
    if isinstance(getattr(Policy(), name), tuple):
        items = value if isinstance(value, list) else [value]
        if not all(type(item) in (str, int) for item in items):
            raise PolicyError(key, 'give a list of texts, such as ["a", "b"].')
        case = {"off": str.upper, "kinds": str.lower}.get(name, str)
        return tuple(case(str(item)) for item in items)
    if name in ("runs", "steps", "seconds"):
        return ":".join(map(str, value)) if isinstance(value, list) else str(value)
    try:
        return msgspec.convert(value, types[name])
    except msgspec.ValidationError as error:
        raise PolicyError(key, f"{error}.") from None


def _find_line_number(error: PolicyError, text: str) -> int:
    key = re.search(rf"(?im)^[ \t\[\"']*{re.escape(error.key)}\b", text)
    start = key.start() if key else 0
    return text.count("\n", 0, max(start, text.find(error.item, start))) + 1


def _to_toml_value(value: Any) -> str:
    if isinstance(value, tuple):
        return "[\n" + "".join(f"    {_to_toml_value(item)},\n" for item in value) + "]"
    # TOML has no way to write a lone surrogate. What is left of such a value still matches.
    text = json.dumps(value, ensure_ascii=False).encode(errors="ignore").decode()
    return text.replace("\x7f", "\\u007f")
