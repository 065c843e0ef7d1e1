"""Reading a stranger's files: nothing outside the folder, and nothing beyond the limits."""

import json
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stillframe._core.evidence.base.errors import BadInput, Damage, StillframeError
from stillframe._core.evidence.base.limits import BODY, DEPTH
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.evidence.seal.values import depth, parse


class _Failure(StillframeError):
    """`check` is the name on the format page of what failed."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(message)
        self.check = check

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.check, str(self))


class Refused(_Failure, BadInput):
    """A bundle that is not read any further."""


class Invalid(_Failure, Damage):
    """A bundle that does not hold."""


def plain_files(folder: Path) -> list[str]:
    names = list(checksums.walk(folder))
    for name in names:
        if not stat.S_ISREG((folder / name).lstat().st_mode):
            raise Refused(
                "link",
                f"{folder / name} is a link or a special file, and a bundle has only plain files. "
                "Get the bundle again from its author.",
            )
    return names


def lines(path: Path, offset: int = 0) -> Iterator[bytes]:
    most = BODY.value
    with path.open("rb") as file:
        file.seek(offset)
        while line := file.readline(most + 1):
            if len(line) > most:
                raise Refused("json", str(BODY.refusal(f"A line of {path}")))
            yield line


def refuse_if_huge(path: Path) -> None:
    """Find a line beyond the limit before any time is spent on hashing its file."""
    if path.stat().st_size > BODY.value:
        for _ in lines(path):
            pass


def loaded(data: bytes, place: object) -> Any:
    if data.count(b"[") + data.count(b"{") > DEPTH.value < depth(data):
        raise Refused("json", str(DEPTH.refusal(f"The nesting in {place}")))
    try:
        return parse(data)
    except (ValueError, RecursionError) as error:
        raise Refused("json", f"{place} is not JSON ({error}). Get the bundle again.") from None


def exactly(line: bytes, place: object) -> Any:
    """The value of a line that has its one spelling, so that all readers see the same in it."""
    value = loaded(line, place)
    if canonical_json(value) + b"\n" != line:
        raise misspelled(line, place)
    return value


def misspelled(data: bytes, place: object) -> Invalid | Refused:
    def distinct(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise KeyError

    try:
        json.loads(data, object_pairs_hook=distinct)
    except KeyError:
        return Refused("json", f"{place} has a duplicate key, so readers would disagree on it.")
    if b"\r\n" in data:
        return Invalid("sums", f"{place}: changed, {checksums.CRLF}")
    return Invalid("form", f"{place} is not spelled as the format demands")
