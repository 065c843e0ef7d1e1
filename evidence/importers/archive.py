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
from stillframe._core.evidence.importers.input_file import SavedFile

_ZSTANDARD = 93
_BROKEN = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError, EOFError, OSError)


class Archive:
    def __init__(self, file: SavedFile) -> None:
        self._file = file
        with self._reading(""):
            self._zip = zipfile.ZipFile(file.rewound())
        # A member is never read past the size that it declares, so this sum can be trusted.
        if sum(member.file_size for member in self._zip.infolist()) > ARCHIVE.value:
            raise ARCHIVE.refusal(f"{file.path}, when unpacked,")
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def read(self, name: str) -> bytes:
        size = self._zip.getinfo(name).file_size
        if size > BODY.value:
            raise BODY.refusal(f"{name} in {self._file.path}")
        with self._reading(name), self._open(name) as member:
            return member.read(size + 1)

    def lines(self, name: str) -> Iterator[tuple[int, bytes]]:
        most = BODY.value
        with self._reading(name), self._open(name) as member:
            for number, line in enumerate(iter(partial(member.readline, most + 1), b""), 1):
                if len(line) > most:
                    raise BODY.refusal(f"{self._file.path}, {name} line {number},")
                yield number, line

    def _open(self, name: str) -> IO[bytes]:
        member = self._zip.getinfo(name)
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return self._zip.open(member)
        # zipfile unpacks the other methods with no bound on memory, and zstd only from 3.14 on.
        if member.compress_type != _ZSTANDARD:
            raise zipfile.BadZipFile("only deflate and zstd are supported")
        if member.file_size > BODY.value:
            raise BODY.refusal(f"{name} in {self._file.path}")
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        unpacker = zstandard.ZstdDecompressor()
        with unpacker.stream_reader(self._zip.open(packed), read_across_frames=True) as reader:
            data = reader.read(member.file_size)
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        return io.BytesIO(data)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (*_BROKEN, RuntimeError) as error:  # zipfile's word for a missing password.
            problem = f"the zip cannot be read ({error}). Get another copy, or pack it again."
            raise self._file.refusal(name, problem) from None
