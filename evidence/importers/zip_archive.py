"""Reading a zip within the limits. No member is ever written to disk."""

import copy
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import zstandard

from stillframe._core.evidence.base.limits import ARCHIVE, BODY
from stillframe._core.evidence.importers.decoded_file import DecodedFile

_ZIP_ZSTANDARD = 93
_READ_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    EOFError,
    OSError,
    RuntimeError,  # What zipfile raises for a missing password.
)


class ZipArchive:
    def __init__(self, file: DecodedFile) -> None:
        self._file = file
        with self._report_errors(""):
            self._zip = zipfile.ZipFile(file.rewind())
        # A member is never read past the size that it declares, so this sum can be trusted.
        if sum(member.file_size for member in self._zip.infolist()) > ARCHIVE.value:
            raise ARCHIVE.refusal(f"{file.path}, when unpacked,")
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def read(self, name: str) -> bytes:
        size = self._zip.getinfo(name).file_size
        if size > BODY.value:
            raise BODY.refusal(f"{name} in {self._file.path}")
        with self._report_errors(name), self._open(name) as member:
            return member.read(size + 1)

    def byte_lines(self, name: str) -> Iterator[tuple[int, bytes]]:
        """Each line of a member with its line end, numbered from 1."""
        max_size = BODY.value
        with self._report_errors(name), self._open(name) as member:
            for number, line in enumerate(iter(partial(member.readline, max_size + 1), b""), 1):
                if len(line) > max_size:
                    raise BODY.refusal(f"{self._file.path}, {name} line {number},")
                yield number, line

    @contextmanager
    def stream(self, name: str) -> Iterator[IO[bytes]]:
        """A member that is too large to be read whole."""
        with self._report_errors(name), self._open(name) as member:
            yield member

    def _open(self, name: str) -> IO[bytes]:
        member = self._zip.getinfo(name)
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return self._zip.open(member)
        # zipfile unpacks the other methods with no bound on memory, and zstd only from 3.14 on.
        if member.compress_type != _ZIP_ZSTANDARD:
            raise zipfile.BadZipFile("only deflate and zstd are supported")
        if member.file_size > BODY.value:
            raise BODY.refusal(f"{name} in {self._file.path}")
        return io.BytesIO(self._read_zstandard(member))

    def _read_zstandard(self, member: zipfile.ZipInfo) -> bytes:
        # Described as stored, the member is handed over as its compressed bytes.
        stored = copy.copy(member)
        stored.compress_type = zipfile.ZIP_STORED
        stored.file_size = member.compress_size
        del stored.CRC
        decompressor = zstandard.ZstdDecompressor()
        with decompressor.stream_reader(self._zip.open(stored), read_across_frames=True) as reader:
            data = reader.read(member.file_size)
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        return data

    @contextmanager
    def _report_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except _READ_ERRORS as error:
            problem = f"the zip cannot be read ({error}). Get another copy, or pack it again."
            raise self._file.error(name, problem) from None
