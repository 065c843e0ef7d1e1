"""A file as people save it: compressed, in UTF-16, with a byte-order mark or old line ends."""

import bz2
import codecs
import gzip
import hashlib
import lzma
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import zstandard

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import ARCHIVE, BODY

_PIECE = 1 << 22
_HEAD = 1 << 16
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){3}": "utf-16-le",
    rb"(\0[^\0]){3}": "utf-16-be",
}


class SavedFile:
    """Its readers see UTF-8, however it was saved. `pieces` gives the bytes as they are."""

    def __init__(self, path: Path, held: ExitStack) -> None:
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise BadInput(f"{path} {problem}. Name the files to read, such as logs/*.json.")
        self.path = path
        self.warnings: list[str] = []
        file = held.enter_context(path.open("rb"))
        self.stream: IO[bytes] = file
        self._held = held
        self._start = 0
        self._stamp = self._stat()
        self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.size = self.stream.tell()
        self._make_plain()

    @property
    def head(self) -> bytes:
        return self.rewound().read(_HEAD)

    def rewound(self) -> IO[bytes]:
        self.stream.seek(self._start)
        return self.stream

    def whole(self) -> str:
        """All the text, for a format that cannot be read in parts."""
        if self.stream.seek(0, 2) > BODY.value:
            raise BODY.refusal(f"{self.path}, which must be read whole,")
        return self.text(self.rewound().read())

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line with its end, numbered from 1."""
        most = BODY.value
        for number, line in enumerate(iter(partial(self.rewound().readline, most + 1), b""), 1):
            if len(line) > most:
                raise BODY.refusal(f"{self.path}, line {number},")
            yield number, line

    def text(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            if error.reason == "unexpected end of data":
                return data.decode(errors="replace")
            self.warn("Some text is not UTF-8, and was read as Windows-1252.")
            return data.decode("cp1252", errors="replace")

    def pieces(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(partial(file.read, _PIECE), b"")
        if self._stat() != self._stamp:
            raise BadInput(f"{self.path} changed while it was read. Import a copy of it.")

    def warn(self, warning: str) -> None:
        if warning not in self.warnings[-50:]:
            self.warnings.append(warning)

    def refusal(self, place: str, problem: object) -> BadInput:
        return BadInput(f"{self.path}{', ' if place else ''}{place}: {problem}")

    def _stat(self) -> tuple[int, int]:
        stat = self.path.stat()
        return stat.st_size, stat.st_mtime_ns

    def _make_plain(self) -> None:
        if unpack := self._told(_UNPACKERS):
            self._rewrite(self._unpacked(unpack(self.rewound())))
        if encoding := self._told(_ENCODINGS):
            texts = codecs.iterdecode(self._chunks(), encoding, errors="replace")
            self._rewrite(text.encode() for text in texts)
        head = self.head
        if b"\r" in head and b"\n" not in head and not re.match(rb"PK\x03\x04|\d+:\d+:", head):
            self._rewrite(chunk.replace(b"\r", b"\n") for chunk in self._chunks())
        self._start = len(head) - len(re.sub(rb"\A(\xef\xbb\xbf)+", b"", head))

    def _told(self, table: dict[bytes, Any]) -> Any:
        head = self.head
        return next((value for start, value in table.items() if re.match(start, head)), None)

    def _chunks(self) -> Iterator[bytes]:
        return iter(partial(self.rewound().read, _PIECE), b"")

    def _unpacked(self, file: Any) -> Iterator[bytes]:
        room, line = ARCHIVE.value, 0
        try:
            while piece := file.read1(_PIECE):
                if (room := room - len(piece)) < 0:
                    raise ARCHIVE.refusal(f"{self.path}, when unpacked,")
                # No reader would take such a line, so the disk is not filled with the rest of it.
                line = len(piece) if b"\n" in piece or b"\r" in piece else line + len(piece)
                if line > BODY.value + _PIECE:
                    raise BODY.refusal(f"A line of {self.path}")
                yield piece
        except EOFError:
            self.warn("The compressed file is cut short. It was read up to the cut.")
        except (OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
            raise self.refusal("", f"it cannot be unpacked ({error}). Get another copy.") from None

    def _rewrite(self, pieces: Iterable[bytes]) -> None:
        plain = self._held.enter_context(tempfile.TemporaryFile(buffering=1 << 20))  # noqa: SIM115
        plain.writelines(pieces)
        self.stream = plain
