"""SHA256SUMS files as people really have them, checked without leaving their folder."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY

NAME = "SHA256SUMS"
_FORMS = (
    re.compile(r"(?P<escaped>\\?)(?P<sum>[0-9a-fA-F]{64})(?:[ \t][ *]|[ \t])(?P<name>.+)"),
    re.compile(r"(?P<escaped>\\?)(?i:SHA2?-?256) ?\((?P<name>.+)\) ?= ?(?P<sum>[0-9a-fA-F]{64})"),
)
_ESCAPES = {"n": "\n", "r": "\r", "\\": "\\"}

State = Literal["ok", "changed", "missing", "unlisted", "outside", "malformed"]


class Checked(NamedTuple):
    name: str
    state: State
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.state}{self.detail and ', ' + self.detail}"


def read_sums(path: Path) -> tuple[list[tuple[str, str]], list[int]]:
    """Each name with its hash, and the numbers of the lines that are of no known form."""
    if path.is_symlink() or not path.is_file():
        raise BadInput(f"{path} is not a plain file. Put the list of checksums itself there.")
    if path.stat().st_size > BODY.value:
        raise BODY.refusal(str(path))
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16", "replace") if wide else data.decode("utf-8-sig", "surrogateescape")
    sums, malformed = [], []
    for number, line in enumerate(map(str.strip, re.split("\r\n|\r|\n", text)), 1):
        if found := next(filter(None, (form.fullmatch(line) for form in _FORMS)), None):
            name = found["name"]
            if found["escaped"]:
                name = re.sub(r"\\([nr\\])", lambda escape: _ESCAPES[escape[1]], name)
            sums.append((name, found["sum"].lower()))
        elif line and not line.startswith("#"):
            malformed.append(number)
    return sums, malformed


def check_folder(folder: Path) -> list[Checked]:
    """The state of each file that the folder's SHA256SUMS lists, and of each that it does not."""
    sums, malformed = read_sums(folder / NAME)
    results = [Checked(NAME, "malformed", f"line {number} is no checksum") for number in malformed]
    if not sums and not malformed:
        results.append(Checked(NAME, "malformed", "it lists no file"))
    results += [_check(folder, name, expected) for name, expected in sums]
    listed = {NAME, f"{NAME}.sig", *(result.name for result in results)}
    return results + [Checked(name, "unlisted") for name in walk(folder) if name not in listed]


def _check(folder: Path, name: str, expected: str) -> Checked:
    if "\\" in name and not os.path.lexists(folder / name):
        name = name.replace("\\", "/")  # The list was made on Windows.
    pure = PurePosixPath(name)
    if pure.is_absolute() or ".." in pure.parts or re.match("[A-Za-z]:/", name) or "\0" in name:
        return Checked(name, "outside", "so it was not read")
    name, path = str(pure), Path(os.path.realpath(folder / pure))
    if not path.is_relative_to(folder.resolve()):
        return Checked(name, "outside", "through a link, so it was not read")
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long.)
        return Checked(name, "missing")
    if file_hash(path) == expected:
        return Checked(name, "ok")
    if _hash_with_lf(path) == expected:
        return Checked(name, "changed", CRLF)
    return Checked(name, "changed")


CRLF = (
    "but only in its line ends: a checkout or an editor turned LF into CRLF. Get the files again, "
    "with `git -c core.autocrlf=false clone`"
)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_with_lf(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            block += file.read(1) if block.endswith(b"\r") else b""
            digest.update(block.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def walk(folder: Path) -> Iterator[str]:
    """The name of all but the folders below a folder, leaving out `.git`. No link is followed."""
    waiting = sorted((path for path in folder.iterdir() if path.name != ".git"), reverse=True)
    while waiting:
        path = waiting.pop()
        if path.is_dir() and not path.is_symlink():
            waiting += sorted(path.iterdir(), reverse=True)
        else:
            yield path.relative_to(folder).as_posix()


def written(sums: Mapping[str, str]) -> bytes:
    return "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode()
