"""Reading SHA256SUMS files in their common forms, and checking a folder without leaving it."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from stillframe._core.evidence.base import encoding
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY

SUMS_FILE = "SHA256SUMS"
SIGNATURE_FILE = f"{SUMS_FILE}.sig"
CRLF_HINT = (
    "but only in its line ends: a checkout or an editor turned LF into CRLF. Get the files again, "
    "with `git -c core.autocrlf=false clone`"
)

# A leading backslash says that the name has escapes.
_GNU_LINE = re.compile(r"(?P<escaped>\\?)(?P<sum>[0-9a-fA-F]{64})(?:[ \t][ *]|[ \t])(?P<name>.+)")
_BSD_LINE = re.compile(
    r"(?P<escaped>\\?)(?i:SHA2?-?256) ?\((?P<name>.+)\) ?= ?(?P<sum>[0-9a-fA-F]{64})"
)
_ESCAPES = {"n": "\n", "r": "\r", "\\": "\\"}


class ChecksumResult(NamedTuple):
    """How one file compares with the list of checksums."""

    name: str
    state: Literal["ok", "changed", "missing", "unlisted", "outside", "malformed"]
    detail: str = ""

    def __str__(self) -> str:
        text = f"{self.name}: {self.state}"
        return f"{text}, {self.detail}" if self.detail else text


def read_sums(path: Path) -> tuple[list[tuple[str, str]], list[int]]:
    """Each listed name with its hash, and the numbers of the lines that cannot be parsed."""
    if path.is_symlink() or not path.is_file():
        raise BadInput(f"{path} is not a plain file. Put the list of checksums itself there.")
    if path.stat().st_size > BODY.value:
        raise BODY.refusal(str(path))
    sums, malformed = [], []
    lines = re.split("\r\n|\r|\n", _decode_sums(path.read_bytes()))
    for number, line in enumerate(map(str.strip, lines), 1):
        if match := _GNU_LINE.fullmatch(line) or _BSD_LINE.fullmatch(line):
            name = match["name"]
            if match["escaped"]:
                name = re.sub(r"\\([nr\\])", lambda escape: _ESCAPES[escape[1]], name)
            sums.append((name, match["sum"].lower()))
        elif line and not line.startswith("#"):
            malformed.append(number)
    return sums, malformed


def _decode_sums(data: bytes) -> str:
    try:
        return encoding.decode(data, encoding.UNICODE)
    except UnicodeError:
        # sha256sum copies a file's name byte for byte. Decoded by a guess, it would name no file.
        return data.decode("utf-8-sig", "surrogateescape")


def format_sums(sums: Mapping[str, str]) -> bytes:
    """The content of a SHA256SUMS, in the one form that a bundle may have."""
    return "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode()


def check_folder(folder: Path) -> list[ChecksumResult]:
    """The state of each file that the folder's SHA256SUMS lists, and of each that it does not."""
    sums, malformed = read_sums(folder / SUMS_FILE)
    results = [
        ChecksumResult(SUMS_FILE, "malformed", f"line {number} is no checksum")
        for number in malformed
    ]
    if not sums and not malformed:
        results.append(ChecksumResult(SUMS_FILE, "malformed", "it lists no file"))
    results += [_check_file(folder, name, expected) for name, expected in sums]
    listed = {SUMS_FILE, SIGNATURE_FILE, *(result.name for result in results)}
    unlisted = [name for name in list_files(folder) if name not in listed]
    return results + [ChecksumResult(name, "unlisted") for name in unlisted]


def _check_file(folder: Path, name: str, expected: str) -> ChecksumResult:
    if "\\" in name and not os.path.lexists(folder / name):
        name = name.replace("\\", "/")  # The list was made on Windows.
    relative = PurePosixPath(name)
    is_absolute = relative.is_absolute() or re.match("[A-Za-z]:/", name)
    if is_absolute or ".." in relative.parts or "\0" in name:
        return ChecksumResult(name, "outside", "so it was not read")
    name = str(relative)
    path = Path(os.path.realpath(folder / relative))
    if not path.is_relative_to(folder.resolve()):
        return ChecksumResult(name, "outside", "through a link, so it was not read")
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long.)
        return ChecksumResult(name, "missing")
    if file_hash(path) == expected:
        return ChecksumResult(name, "ok")
    if _file_hash_with_lf(path) == expected:
        return ChecksumResult(name, "changed", CRLF_HINT)
    return ChecksumResult(name, "changed")


def file_hash(path: Path) -> str:
    """The SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _file_hash_with_lf(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while data := file.read(1 << 20):
            if data.endswith(b"\r"):  # Do not split a CRLF.
                data += file.read(1)
            digest.update(data.replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def list_files(folder: Path) -> Iterator[str]:
    """The relative path of each file below a folder, except in `.git`. Links are not followed."""
    stack = sorted((path for path in folder.iterdir() if path.name != ".git"), reverse=True)
    while stack:
        path = stack.pop()
        if path.is_dir() and not path.is_symlink():
            stack += sorted(path.iterdir(), reverse=True)
        else:
            yield path.relative_to(folder).as_posix()
