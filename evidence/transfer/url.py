"""A file or folder at an fsspec URL, with as much of Path as a store needs."""

import io
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.base.limits import BODY

_PIECE = 1 << 20
_MOST_BLOCKS = 24


def is_url(location: str) -> bool:
    return bool(re.match(r"([a-z][a-z0-9+]*::)*[a-z][a-z0-9+]+://", location, re.IGNORECASE))


def shown(url: str) -> str:
    """A URL without the parts that may be credentials."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url).rstrip("/")


def open_url(url: str) -> "Url":
    try:
        import fsspec  # type: ignore[import-untyped]
    except ImportError:
        raise BadInput(
            f'{shown(url)} needs an extra. In a clone, run: pip install ".[remote]"'
        ) from None
    with _reaching(shown(url), missing_is_news=True):
        system, path = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
    return Url(system, path.rstrip("/"), shown(url), {})


@contextmanager
def _reaching(url: str, *, missing_is_news: bool = False) -> Iterator[None]:
    try:
        yield
    except StillframeError:
        raise
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        if isinstance(error, FileNotFoundError) and not missing_is_news:
            raise FileNotFoundError(2, "No such file", url) from None
        cause = str(error).rstrip(".") or type(error).__name__
        raise BadInput(f"Cannot use {url}: {cause}. Check the URL and the credentials.") from None


class Url:
    def __init__(self, system: Any, path: str, text: str, blocks: dict[str, bytes]) -> None:
        self._system, self._path, self._text, self._blocks = system, path, text, blocks
        self.name = path.rpartition("/")[2]

    def __truediv__(self, name: str, /) -> "Url":
        return Url(self._system, f"{self._path}/{name}", f"{self._text}/{name}", self._blocks)

    def __str__(self) -> str:
        return self._text

    def exists(self) -> bool:
        try:
            with _reaching(self._text):  # fsspec's own `exists` takes any failure for a no.
                return bool(self._system.info(self._path))
        except FileNotFoundError:
            return False

    def iterdir(self) -> list["Url"]:
        with _reaching(self._text):
            found = self._system.ls(self._path, detail=False)
        return [self / each.rstrip("/").rpartition("/")[2] for each in found]

    def walk(self) -> list[str]:
        """The last two parts of the name of each file below."""
        with _reaching(self._text, missing_is_news=True):
            return ["/".join(each.split("/")[-2:]) for each in self._system.find(self._path)]

    def pieces(self) -> Iterator[bytes]:
        with _reaching(self._text), self._system.open(self._path, block_size=8 * _PIECE) as file:
            while piece := file.read(_PIECE):
                yield piece

    def start(self, size: int) -> bytes:
        with _reaching(self._text):
            return bytes(self._system.cat_file(self._path, 0, size))

    def read_bytes(self) -> bytes:
        if not self._path.rpartition("/")[0].endswith("/blocks"):
            return self._read()
        # A run's bodies are spread over a few blocks, and each should be fetched once.
        content = self._blocks[self._path] = self._blocks.pop(self._path, b"") or self._read()
        for oldest in list(self._blocks)[:-_MOST_BLOCKS]:
            self._blocks.pop(oldest, None)
        return content

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        return io.BytesIO(self.read_bytes())

    def write(self, content: bytes | Path) -> None:
        """Write a file so that a reader finds all of it or none, and read it back."""
        system = self._system
        # An object store shows no object until it is whole, and has no folders.
        is_objects = system.async_impl
        target = self._path if is_objects else f"{self._path}.{secrets.token_hex(4)}.partial"
        with _reaching(self._text, missing_is_news=True):
            if not is_objects:
                system.makedirs(self._path.rpartition("/")[0], exist_ok=True)
            if isinstance(content, Path):
                system.put_file(str(content), target)
            else:
                system.pipe_file(target, content)
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as sent:
                arrived = Url(system, target, self._text, {}).pieces()
                if any(sent.read(len(piece)) != piece for piece in arrived) or sent.read(1):
                    system.rm_file(target)
                    raise BadInput(f"{self} did not arrive as it was sent. Push again.")
            if not is_objects:
                system.mv(target, self._path)

    def _read(self) -> bytes:
        content = bytearray()
        for piece in self.pieces():
            content += piece
            if len(content) > BODY.value + _PIECE:
                raise BODY.refusal(self._text)
        return bytes(content)
