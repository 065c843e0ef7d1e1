"""Files and folders at an fsspec URL, such as s3://, with the part of Path that a store needs."""

import io
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.base.limits import BODY

READ_SIZE = 1 << 20
_MAX_CACHED_BLOCKS = 24


def is_url(location: str) -> bool:
    return bool(re.match(r"([a-z][a-z0-9+]*::)*[a-z][a-z0-9+]+://", location, re.IGNORECASE))


def display_url(url: str) -> str:
    """A URL without its user, password and query, which may be credentials."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url).rstrip("/")


def open_url(url: str) -> "RemotePath":
    try:
        import fsspec  # type: ignore[import-untyped]
    except ImportError:
        raise BadInput(f"Cannot open {display_url(url)}. {optional.REMOTE.hint()}") from None
    with _translate_errors(display_url(url), must_exist=True):
        filesystem, path = fsspec.url_to_fs(url, use_listings_cache=False, skip_instance_cache=True)
    return RemotePath(filesystem, path.rstrip("/"), display_url(url), {})


@contextmanager
def _translate_errors(url: str, *, must_exist: bool = False) -> Iterator[None]:
    """Raise any failure as BadInput. Without `must_exist`, a FileNotFoundError stays one."""
    try:
        yield
    except StillframeError:
        raise
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        if isinstance(error, FileNotFoundError) and not must_exist:
            raise FileNotFoundError(2, "No such file", url) from None
        cause = str(error).rstrip(".") or type(error).__name__
        raise BadInput(f"Cannot use {url}: {cause}. Check the URL and the credentials.") from None


class RemotePath:
    """A path in an fsspec filesystem. `str` gives its URL without credentials."""

    def __init__(self, filesystem: Any, path: str, url: str, block_cache: dict[str, bytes]) -> None:
        self._filesystem = filesystem
        self._path = path
        self._url = url
        self._block_cache = block_cache
        """The store's most recently read blocks, shared by all paths below one root."""
        self.name = path.rpartition("/")[2]

    def __truediv__(self, name: str, /) -> "RemotePath":
        path, url = f"{self._path}/{name}", f"{self._url}/{name}"
        return RemotePath(self._filesystem, path, url, self._block_cache)

    def __str__(self) -> str:
        return self._url

    def exists(self) -> bool:
        try:
            with _translate_errors(self._url):  # fsspec's own `exists` takes any failure for a no.
                return bool(self._filesystem.info(self._path))
        except FileNotFoundError:
            return False

    def iterdir(self) -> list["RemotePath"]:
        with _translate_errors(self._url):
            paths = self._filesystem.ls(self._path, detail=False)
        # An object store marks an empty folder with an object of the folder's own name.
        children = (path.rstrip("/") for path in paths if path.strip("/") != self._path.strip("/"))
        return [self / path.rpartition("/")[2] for path in children]

    def list_nested_files(self) -> list[str]:
        """Each file below this folder, as PARENT/NAME."""
        with _translate_errors(self._url, must_exist=True):
            return ["/".join(path.split("/")[-2:]) for path in self._filesystem.find(self._path)]

    def stream(self) -> Iterator[bytes]:
        with (
            _translate_errors(self._url),
            self._filesystem.open(self._path, block_size=8 * READ_SIZE) as file,
        ):
            while data := file.read(READ_SIZE):
                yield data

    def read_prefix(self, size: int) -> bytes:
        with _translate_errors(self._url):
            return bytes(self._filesystem.cat_file(self._path, 0, size))

    def read_bytes(self) -> bytes:
        if not self._path.rpartition("/")[0].endswith("/blocks"):
            return self._download()
        # A run's bodies are spread over a few blocks, and each should be downloaded once.
        content = self._block_cache.pop(self._path, b"") or self._download()
        self._block_cache[self._path] = content
        for oldest in list(self._block_cache)[:-_MAX_CACHED_BLOCKS]:
            self._block_cache.pop(oldest, None)
        return content

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        return io.BytesIO(self.read_bytes())

    def write(self, content: bytes | Path) -> None:
        """Upload bytes or a file so that a reader finds all of it or none, and read it back."""
        filesystem = self._filesystem
        # An object store shows no object until it is whole, and has no folders.
        is_object_store = filesystem.async_impl
        target = self._path if is_object_store else f"{self._path}.{secrets.token_hex(4)}.partial"
        with _translate_errors(self._url, must_exist=True):
            if not is_object_store:
                filesystem.makedirs(self._path.rpartition("/")[0], exist_ok=True)
            if isinstance(content, Path):
                filesystem.put_file(str(content), target)
            else:
                filesystem.pipe_file(target, content)
            if not RemotePath(filesystem, target, self._url, {})._has_content(content):
                filesystem.rm_file(target)
                raise BadInput(f"{self} did not arrive as it was sent. Push again.")
            if not is_object_store:
                filesystem.mv(target, self._path)

    def _has_content(self, content: bytes | Path) -> bool:
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as expected:
            is_prefix = all(expected.read(len(data)) == data for data in self.stream())
            return is_prefix and not expected.read(1)

    def _download(self) -> bytes:
        content = bytearray()
        for data in self.stream():
            content += data
            if len(content) > BODY.value + READ_SIZE:
                raise BODY.refusal(self._url)
        return bytes(content)
