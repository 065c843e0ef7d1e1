"""The pictures of a bundle that its agent made itself, as by resizing a screenshot.

A bundle can publish a picture as its pixels, with covers. An agent that is given such a screenshot
makes other bytes of it than the bundle has in the prompt, so those cannot be compared.
"""

import re
from base64 import b64encode
from collections.abc import Iterator

from stillframe._core.evidence.bundle.manifest import ENTRIES_FILE
from stillframe._core.evidence.bundle.pictures import list_pixel_pictures, read_picture_file
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.bundle.untrusted import read_lines

_FROM_A_SERVICE = re.compile(rb'\{"type":"(?:reply|chunk|message",[^{]*?"by":"service)"')
_MARK = re.compile("⟦(pictures/[0-9]+[.]png)".encode())
_PNG = re.compile(rb"iVBORw0KGgo[\w+/-]+=*")
_TO_STANDARD = bytes.maketrans(b"-_", b"+/")


class RemadePictures:
    def __init__(self, run: BundleRun) -> None:
        names = list_pixel_pictures(run.folder) if run.manifest.pictures else set()
        for line in read_lines(run.folder / ENTRIES_FILE) if names else ():
            if _FROM_A_SERVICE.match(line):
                names.difference_update(map(bytes.decode, _MARK.findall(line)))
        self._hashes = {hash(b64encode(read_picture_file(run.folder / name))) for name in names}

    def __contains__(self, digits: bytes) -> bool:
        return hash(digits.translate(_TO_STANDARD)) in self._hashes

    def split(self, text: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Each stretch of a request, with the base64 of the picture that follows it, if any."""
        offset = 0
        for match in _PNG.finditer(text) if self._hashes else ():
            if match[0] in self:
                yield text[offset : match.start()], match[0]
                offset = match.end()
        yield text[offset:], b""
