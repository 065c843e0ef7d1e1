"""A small run as one file, fit to commit: all that a replay needs, and no path of the machine."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import Entry, Facts
from stillframe._core.evidence.datamodel.provenance import as_facts, provenance_of
from stillframe._core.evidence.run import Header, Run, Summary
from stillframe._core.evidence.store import files, frames

SUFFIX = ".frames"


class _Content(Struct):
    header: Header
    summary: Summary
    entries: list[Entry]


class SingleFileRun(Run):
    def __init__(self, path: Path) -> None:
        data = files.after_signature(path.read_bytes(), "frames", path)
        digest, packed = data[:32], data[32:]
        try:
            if sha256(packed).digest() != digest:
                raise ValueError
            if zstandard.frame_content_size(packed) > BODY.value:
                raise BODY.refusal(str(path))
            self._content = msgspec.convert(frames.unpack(zstandard.decompress(packed)), _Content)
        except (ValueError, TypeError, zstandard.ZstdError):
            raise Damage(
                f"{path} is not what was written. Restore it, or record it again."
            ) from None
        # Anyone can have written the file, so its command is not one to run unasked.
        self.header = replace(self._content.header, origin="file")

    @property
    def summary(self) -> Summary:
        return self._content.summary

    def entries(self) -> Iterator[Entry]:
        return iter(self._content.entries)

    def entry(self, index: int) -> Entry:
        return self._content.entries[index]


def write_single(run: Run, path: Path) -> None:
    made = provenance_of(run)
    services = {
        tap: replace(service, model_file=service.model_file and Path(service.model_file).name)
        for tap, service in made.services.items()
    }
    made = replace(made, scripts={}, services=services, git_commit=None, git_dirty=None)
    entries = [
        as_facts(made, e.time) if isinstance(e, Facts) and e.topic == "provenance" else e
        for e in run.entries()
    ]
    content = _Content(replace(run.header, folder=None, command=()), run.summary, entries)
    packed = zstandard.compress(frames.pack(content), 15)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, files.signature("frames") + sha256(packed).digest() + packed)
    path.chmod(0o644)
