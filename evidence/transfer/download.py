"""Downloading a published folder into a temporary one, which is deleted when the process ends."""

import atexit
import shutil
import string
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote, urljoin, urlsplit

from urllib3 import BaseHTTPResponse, exceptions

from stillframe._core.evidence.base import http
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import ARCHIVE, BODY
from stillframe._core.evidence.bundle.checksums import SIGNATURE_FILE, SUMS_FILE, read_sums
from stillframe._core.evidence.transfer.url import READ_SIZE, display_url, open_url

_TIMEOUT_SECONDS = 60
_MAX_REDIRECTS = 10
_WEB_SCHEMES = ("http://", "https://")


def download_folder(url: str) -> tuple[Path, int | None]:
    """Download the folder at a URL. Return the copy, and N if the URL was FOLDER/N."""
    base, question_mark, query = url.partition("?")
    base = base.rstrip("/").removesuffix(f"/{SUMS_FILE}")
    parent, _, last = base.rpartition("/")
    candidates: list[tuple[str, int | None]] = [(base, None)]
    if last.isdecimal() and len(last) < 10:
        candidates.append((parent.removesuffix("/runs"), int(last)))
    folder = Path(tempfile.mkdtemp(prefix="stillframe-fetched-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for base, run_number in candidates:
        if _FolderDownloader(base, question_mark + query, folder).download_all():
            return folder, run_number
    raise BadInput(
        f"There is no {SUMS_FILE} at {display_url(url)}. Give the URL of a bundle's folder."
    )


class _FolderDownloader:
    """Downloads the files that a folder's SHA256SUMS names, since a web server lists none."""

    def __init__(self, base: str, query: str, target: Path) -> None:
        self._base = base
        self._query = query
        self._target = target
        self._remote = None if base.lower().startswith(_WEB_SCHEMES) else open_url(base + query)
        self._bytes_left = ARCHIVE.value

    def download_all(self) -> bool:
        """Returns False if there is no SHA256SUMS."""
        if not self._download(SUMS_FILE):
            return False
        sums, _ = read_sums(self._target / SUMS_FILE)
        # A file that is skipped here is reported when the folder is checked.
        for listed in dict.fromkeys([*(name for name, _ in sums), SIGNATURE_FILE]):
            name = listed.removeprefix("./")
            is_inside = {"", ".", ".."}.isdisjoint(name.split("/")) and "\0" not in name
            if is_inside and name != SUMS_FILE:
                with suppress(FileExistsError, IsADirectoryError, NotADirectoryError):
                    self._download(name)
        return True

    def _download(self, name: str) -> bool:
        """Returns False if there is no such file."""
        stream = (self._remote / name).stream() if self._remote else self._stream_from_web(name)
        try:
            data = next(stream, b"")
        except FileNotFoundError:
            return False
        path = self._target / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while data:
                self._bytes_left -= file.write(data)
                if self._bytes_left < 0:
                    raise ARCHIVE.refusal(display_url(self._base))
                if name == SUMS_FILE and file.tell() > BODY.value:
                    raise BODY.refusal(f"{display_url(self._base)}/{name}")
                data = next(stream, b"")
        return True

    def _stream_from_web(self, name: str) -> Iterator[bytes]:
        url = f"{self._base}/{quote(name, errors='surrogateescape')}{self._query}"
        # A bucket that may not be listed answers 403 for a file that it lacks.
        missing_statuses = (403, 404, 410) if name.endswith(".sig") else (404, 410)
        try:
            with _get(url) as response:
                if response.status in missing_statuses:
                    raise FileNotFoundError(name)
                if not 200 <= response.status < 300:
                    raise _status_error(response, response.reason)
                # The checksums are of the bytes as served, whatever their Content-Encoding.
                yield from response.stream(READ_SIZE, decode_content=False)
        except (exceptions.HTTPError, HTTPException, ValueError) as error:
            message = (
                f"Cannot fetch {display_url(url)}: {http.describe_error(error)}. Check the URL."
            )
            raise BadInput(message) from None


def _get(url: str) -> BaseHTTPResponse:
    """Send a GET. Redirects are followed here, since each URL may need another proxy."""
    for _ in range(_MAX_REDIRECTS + 1):
        if urlsplit(url).username:
            raise ValueError("a user name in a URL is not supported")
        response = http.client(url).request(
            "GET", url, timeout=_TIMEOUT_SECONDS, redirect=False, preload_content=False
        )
        location = response.get_redirect_location()
        if not location:
            return response
        response.close()
        # http.client reads a header as Latin-1. This keeps the bytes of a path that is not ASCII.
        url = urljoin(url, quote(location, safe=string.punctuation, encoding="latin-1"))
        if not url.lower().startswith(_WEB_SCHEMES):
            refusal = f"Redirection to url '{display_url(url)}' is not allowed"
            raise _status_error(response, f"{response.reason} - {refusal}")
    raise _status_error(
        response,
        "The HTTP server returned a redirect error that would lead to an infinite loop.\n"
        f"The last 30x error message was:\n{response.reason}",
    )


def _status_error(response: BaseHTTPResponse, reason: str | None) -> HTTPException:
    return HTTPException(f"HTTP Error {response.status}: {reason}")
