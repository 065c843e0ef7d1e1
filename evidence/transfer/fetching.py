"""A published folder at a URL, fetched into a temporary one that goes when the process ends."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import urlopen

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import ARCHIVE, BODY
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.transfer.url import open_url, shown

_PATIENCE = 60


def fetch(url: str) -> tuple[Path, int | None]:
    """The folder, and N for URL/N. A web server lists nothing, so SHA256SUMS names the files."""
    base, mark, query = url.partition("?")
    base = base.rstrip("/").removesuffix(f"/{checksums.NAME}")
    parent, _, last = base.rpartition("/")
    options: list[tuple[str, int | None]] = [(base, None)]
    if last.isdecimal() and len(last) < 10:
        options.append((parent.removesuffix("/runs"), int(last)))
    folder = Path(tempfile.mkdtemp(prefix="stillframe-fetched-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for base, number in options:
        if _Fetching(base, mark + query, folder).everything():
            return folder, number
    raise BadInput(
        f"There is no {checksums.NAME} at {shown(url)}. Give the URL of a bundle's folder."
    )


class _Fetching:
    def __init__(self, base: str, query: str, folder: Path) -> None:
        self._base, self._query, self._folder = base, query, folder
        is_web = base.lower().startswith(("http://", "https://"))
        self._root = None if is_web else open_url(base + query)
        self._room = ARCHIVE.value

    def everything(self) -> bool:
        if not self._file(checksums.NAME):
            return False
        sums, _ = checksums.read_sums(self._folder / checksums.NAME)
        for name in dict.fromkeys([*(name for name, _ in sums), f"{checksums.NAME}.sig"]):
            # What is not fetched is reported when the folder is checked.
            parts = name.removeprefix("./").split("/")
            if not {"", ".", ".."} & set(parts) and "\0" not in name and parts != [checksums.NAME]:
                with suppress(FileExistsError, IsADirectoryError, NotADirectoryError):
                    self._file("/".join(parts))
        return True

    def _file(self, name: str) -> bool:
        path = self._folder / name
        pieces = (self._root / name).pieces() if self._root else self._download(name)
        try:
            piece = next(pieces, b"")
        except FileNotFoundError:
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while piece:
                self._room -= file.write(piece)
                if self._room < 0:
                    raise ARCHIVE.refusal(shown(self._base))
                if name == checksums.NAME and file.tell() > BODY.value:
                    raise BODY.refusal(f"{shown(self._base)}/{name}")
                piece = next(pieces, b"")
        return True

    def _download(self, name: str) -> Iterator[bytes]:
        url = f"{self._base}/{quote(name, errors='surrogateescape')}{self._query}"
        try:
            if urlsplit(url).username:
                raise ValueError("a user name in a URL is not supported")
            with urlopen(url, timeout=_PATIENCE) as reply:
                while piece := reply.read(1 << 20):
                    yield piece
                if reply.length:
                    raise HTTPException("the reply was cut short")
        except (OSError, HTTPException, ValueError) as error:
            # A bucket that may not be listed answers 403 for a file that it lacks.
            absent = (403, 404, 410) if name.endswith(".sig") else (404, 410)
            if isinstance(error, HTTPError) and error.code in absent:
                raise FileNotFoundError(name) from None
            raise BadInput(f"Cannot fetch {shown(url)}: {error}. Check the URL.") from None
