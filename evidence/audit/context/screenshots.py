"""A run's screenshots: telling them apart, and reading their text with the `ocr` extra."""

import os
from base64 import b64decode
from collections import deque
from collections.abc import Hashable, Iterator
from hashlib import sha256

from stillframe._core.evidence.base import ocr
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Image, Prompt, Snapshot
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.importers.run_builder import LFS_SCHEME
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.hidden_values import has_hole

# A PNG ends with a checksum of all its pixels, and any change to a JPEG shifts what follows it.
_TAIL_SIZE = 4096
_MAX_READ = 100


def _is_hidden(image: Image) -> bool:
    return image.is_covered or has_hole(image.url[:200])


class Screenshots:
    """Those of the snapshots, or else those of the prompts. Only the latest are kept to be read."""

    def __init__(self, run: Run, use_ocr: bool) -> None:
        self._files = run.picture_files if isinstance(run, FileRun) else {}
        self.use_ocr = use_ocr
        self.signatures: dict[Hashable, None] = {}
        """Those of the distinct screenshots in snapshots."""
        self._in_snapshots = deque[Image](maxlen=_MAX_READ if use_ocr else 0)
        self._in_prompts: dict[Hashable, Image] = {}
        self._snapshot_count = 0
        self._last: tuple[Image | None, Hashable] = None, None
        self._has_unread = False
        self.has_holes = False
        """Whether a bundle hides one of them, or covers part of one."""

    def add_snapshot(self, snapshot: Snapshot) -> None:
        if snapshot.image:
            self.has_holes = self.has_holes or _is_hidden(snapshot.image)
            self._snapshot_count += 1
            self._in_snapshots.append(snapshot.image)
            if signature := self.signature(snapshot.image):
                self.signatures[signature] = None

    def add_prompt(self, prompt: Prompt) -> None:
        if self.use_ocr and not self._snapshot_count:
            for image in (image for turn in prompt.messages for image in turn.images):
                self.has_holes = self.has_holes or _is_hidden(image)
                self._in_prompts[self.signature(image)] = image
            while len(self._in_prompts) > _MAX_READ:
                del self._in_prompts[next(iter(self._in_prompts))]
                self._has_unread = True

    def signature(self, image: Image) -> Hashable:
        """A value that only the same picture has. None where the record lacks the picture."""
        if self._last[0] is not image:
            self._last = image, self._sign(image.url)
        return self._last[1]

    def read_texts(self) -> Iterator[str]:
        """The text of each screenshot, the latest first. Each takes seconds."""
        images = list(self._in_snapshots or self._in_prompts.values())
        self._has_unread |= self._snapshot_count > len(images) or not images
        for image in {self.signature(image): image for image in reversed(images)}.values():
            try:
                yield "\n".join(line.text for line in ocr.read_text(self._load(image)))
            except (BadInput, ValueError):
                self._has_unread = True

    def were_all_read(self, step_count: int) -> bool:
        """After `read_texts`: whether they show all that the agent saw in so many steps."""
        shown = self._snapshot_count or len(self._in_prompts)
        return not (self._has_unread or self.has_holes) and shown >= step_count

    def _sign(self, url: str) -> Hashable:
        if url.startswith(LFS_SCHEME):
            return url
        if path := self._files.get(url):
            with path.open("rb", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - _TAIL_SIZE, 0))
                return size, sha256(file.read()).digest()
        if (
            url.startswith("data:")
            and url[-8:].rstrip("=").replace("+", "").replace("/", "").isalnum()
        ):
            return len(url), sha256(url[-_TAIL_SIZE:].encode(errors="replace")).digest()
        return None

    def _load(self, image: Image) -> bytes:
        if path := self._files.get(image.url):
            return path.read_bytes()
        return b64decode(image.url.partition(";base64,")[2], validate=True)
