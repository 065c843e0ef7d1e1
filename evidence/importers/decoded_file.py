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

from stillframe._core.evidence.base.encoding import UTF_8, decode_any, wide_encoding
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import ARCHIVE, BODY

_CHUNK_SIZE = 1 << 22
_HEAD_SIZE = 1 << 16
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_ZIP_OR_NETSTRING = re.compile(rb"PK\x03\x04|\d+:\d+:")


def read_text(path: Path) -> str:
    """All the text of a file, however it was saved."""
    with ExitStack() as resources:
        return DecodedFile(path, resources).read_text()


class DecodedFile:
    """A file that is decompressed, and can be split into lines at each LF byte.

    Lines are decoded one by one, so that memory stays flat and a line in another encoding does
    not spoil the rest. The file can be read until `resources` is closed.
    """

    def __init__(self, path: Path, resources: ExitStack) -> None:
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise BadInput(f"{path} {problem}. Name the files to read, such as logs/*.json.")
        self.path = path
        self.warnings: list[str] = []
        file = resources.enter_context(path.open("rb"))
        self.stream: IO[bytes] = file
        self._resources = resources
        self._start = 0
        self._head: bytes | None = None
        self._first_stat = self._stat()
        self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.size = self.stream.tell()
        self._normalise()

    @property
    def head(self) -> bytes:
        """The first 64 KiB."""
        if self._head is None:
            position = self.stream.tell()
            self._head = self.rewind().read(_HEAD_SIZE)
            self.stream.seek(position)
        return self._head

    def rewind(self) -> IO[bytes]:
        """The stream, at the start of the content."""
        self.stream.seek(self._start)
        return self.stream

    def read_text(self) -> str:
        """All the text, for a format that cannot be read in parts."""
        if self.stream.seek(0, 2) > BODY.value:
            raise BODY.refusal(f"{self.path}, which must be read whole,")
        return self.decode(self.rewind().read())

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line without its line end, numbered from 1."""
        for number, line in self.byte_lines():
            yield number, self.decode(line).rstrip("\r\n")

    def byte_lines(self) -> Iterator[tuple[int, bytes]]:
        """Each line with its line end, numbered from 1."""
        max_size = BODY.value
        for number, line in enumerate(iter(partial(self.rewind().readline, max_size + 1), b""), 1):
            if len(line) > max_size:
                raise BODY.refusal(f"{self.path}, line {number},")
            yield number, line

    def decode(self, data: bytes) -> str:
        """A part of the file as text, with a warning if it is not UTF-8."""
        text, encoding = decode_any(data)
        if encoding != UTF_8:
            name = "Latin-1" if encoding == "latin-1" else "Windows-1252"
            self.warn(f"Some text is not UTF-8, and was read as {name}.")
        return text

    def original_chunks(self) -> Iterator[bytes]:
        """The bytes as they are on disk."""
        with self.path.open("rb") as file:
            yield from iter(partial(file.read, _CHUNK_SIZE), b"")
        if self._stat() != self._first_stat:
            raise BadInput(f"{self.path} changed while it was read. Import a copy of it.")

    def warn(self, warning: str) -> None:
        """Tell the user of something that was left out or guessed. It is kept with each run."""
        if warning not in self.warnings[-50:]:
            self.warnings.append(warning)

    def error(self, place: str, problem: object) -> BadInput:
        """An error to raise, which names the file and a place in it, such as `line 3`."""
        where = f"{self.path}, {place}" if place else self.path
        return BadInput(f"{where}: {problem}")

    def _stat(self) -> tuple[int, int]:
        stat = self.path.stat()
        return stat.st_size, stat.st_mtime_ns

    def _normalise(self) -> None:
        for magic, open_compressed in _DECOMPRESSORS.items():
            if re.match(magic, self.head):
                self._replace_stream(self._decompress(open_compressed(self.rewind())))
                break
        if encoding := wide_encoding(self.head):
            texts = codecs.iterdecode(self._chunks(), encoding, errors="replace")
            self._replace_stream(text.encode() for text in texts)
        head = self.head
        if b"\r" in head and b"\n" not in head and not _ZIP_OR_NETSTRING.match(head):
            self._replace_stream(chunk.replace(b"\r", b"\n") for chunk in self._chunks())
        # Formats are recognised, and JSON is parsed, from bytes that are never decoded.
        while head.startswith(codecs.BOM_UTF8, self._start):
            self._start += len(codecs.BOM_UTF8)
            self._head = None

    def _chunks(self) -> Iterator[bytes]:
        return iter(partial(self.rewind().read, _CHUNK_SIZE), b"")

    def _decompress(self, file: Any) -> Iterator[bytes]:
        total_size = line_size = 0
        try:
            while chunk := file.read1(_CHUNK_SIZE):
                total_size += len(chunk)
                if total_size > ARCHIVE.value:
                    raise ARCHIVE.refusal(f"{self.path}, when unpacked,")
                # No reader would take such a line, so the disk is not filled with the rest of it.
                has_line_end = b"\n" in chunk or b"\r" in chunk
                line_size = len(chunk) if has_line_end else line_size + len(chunk)
                if line_size > BODY.value + _CHUNK_SIZE:
                    raise BODY.refusal(f"A line of {self.path}")
                yield chunk
        except EOFError:
            self.warn("The compressed file is cut short. It was read up to the cut.")
        except (OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
            raise self.error("", f"it cannot be unpacked ({error}). Get another copy.") from None

    def _replace_stream(self, chunks: Iterable[bytes]) -> None:
        copy = self._resources.enter_context(tempfile.TemporaryFile(buffering=1 << 20))  # noqa: SIM115
        copy.writelines(chunks)
        self.stream = copy
        self._head = None
