"""Reading a bundle's files as untrusted input: nothing outside its folder or beyond the limits."""

import json
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.base.limits import BODY, DEPTH
from stillframe._core.evidence.bundle.checksums import CRLF_HINT, list_files
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.evidence.seal.values import nesting_depth, parse_utf8_json


class _BundleError(StillframeError):
    """`check` names the check that failed, as docs/bundle-format.md does."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(message)
        self.check = check

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.check, str(self))


class UnreadableBundle(_BundleError, BadInput):
    """A bundle that is unsafe or impossible to read, so that no verdict is given on it."""


class InvalidBundle(_BundleError, Damage):
    """A bundle that was read, and does not verify."""


def list_plain_files(folder: Path) -> list[str]:
    """The relative path of each file in a bundle. A link or a special file is refused."""
    names = list(list_files(folder))
    for name in names:
        if not stat.S_ISREG((folder / name).lstat().st_mode):
            raise UnreadableBundle(
                "link",
                f"{folder / name} is a link or a special file, and a bundle has only plain files. "
                "Get the bundle again from its author.",
            )
    return names


def read_lines(path: Path, offset: int = 0) -> Iterator[bytes]:
    """The lines of a file from an offset on, with their ends. One over the limit is refused."""
    max_length = BODY.value
    with path.open("rb") as file:
        file.seek(offset)
        while line := file.readline(max_length + 1):
            if len(line) > max_length:
                raise UnreadableBundle("json", str(BODY.refusal(f"A line of {path}")))
            yield line


def check_line_lengths(path: Path) -> None:
    """Refuse a line over the limit before any time is spent on hashing its file."""
    if path.stat().st_size > BODY.value:
        for _ in read_lines(path):
            pass


def parse_json(data: bytes, location: str | Path) -> Any:
    """Parse JSON within the limit on nesting. `location` names the data in error messages."""
    may_be_deep = data.count(b"[") + data.count(b"{") > DEPTH.value
    if may_be_deep and nesting_depth(data) > DEPTH.value:
        raise UnreadableBundle("json", str(DEPTH.refusal(f"The nesting in {location}")))
    try:
        return parse_utf8_json(data)
    except (ValueError, RecursionError) as error:
        message = f"{location} is not JSON ({error}). Get the bundle again."
        raise UnreadableBundle("json", message) from None


def parse_canonical_line(line: bytes, location: str) -> Any:
    """Parse a line that must be canonical JSON, so that every parser reads the same value."""
    value = parse_json(line, location)
    if canonical_json(value) + b"\n" != line:
        raise non_canonical_error(line, location)
    return value


def non_canonical_error(data: bytes, location: str | Path) -> InvalidBundle | UnreadableBundle:
    """The error that best explains why some valid JSON is not in its canonical form."""
    if _has_duplicate_key(data):
        message = f"{location} has a duplicate key, so readers would disagree on it."
        return UnreadableBundle("json", message)
    if b"\r\n" in data:
        return InvalidBundle("sums", f"{location}: changed, {CRLF_HINT}")
    return InvalidBundle("form", f"{location} is not spelled as the format demands")


def _has_duplicate_key(data: bytes) -> bool:
    found = False

    def inspect_object(pairs: list[tuple[str, Any]]) -> None:
        nonlocal found
        found = found or len(dict(pairs)) < len(pairs)

    json.loads(data, object_pairs_hook=inspect_object)
    return found
