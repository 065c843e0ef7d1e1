"""A `.frames` file: one small run to commit, with all that a replay needs and no local path."""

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
from stillframe._core.evidence.datamodel.provenance import Provenance, as_facts
from stillframe._core.evidence.run import Header, Run, Summary
from stillframe._core.evidence.store.files import format_line, strip_format_line, write_atomically
from stillframe._core.evidence.store.frames import from_msgpack, to_msgpack

SINGLE_FILE_SUFFIX = ".frames"


class _FileContent(Struct):
    header: Header
    summary: Summary
    entries: list[Entry]


class SingleFileRun(Run):
    """A run that is read whole from a `.frames` file."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        """`name` replaces the name and the series that the run was recorded under."""
        try:
            self._content = _read_content(path)
        except (ValueError, TypeError, zstandard.ZstdError):
            raise Damage(
                f"{path} is not what was written. Restore it, or record it again."
            ) from None
        # Anyone can have written the file, so its command is not one to run unasked.
        self.header = replace(self._content.header, origin="file")
        if name:
            self.header = replace(self.header, name=name, series=None)

    @property
    def summary(self) -> Summary:
        return self._content.summary

    def entries(self) -> Iterator[Entry]:
        return iter(self._content.entries)

    def entry(self, index: int) -> Entry:
        return self._content.entries[index]


def _read_content(path: Path) -> _FileContent:
    data = strip_format_line(path.read_bytes(), "frames", path)
    digest, compressed = data[:32], data[32:]
    if sha256(compressed).digest() != digest:
        raise ValueError("the content does not match its hash")
    if zstandard.frame_content_size(compressed) > BODY.value:
        raise BODY.refusal(str(path))
    return msgspec.convert(from_msgpack(zstandard.decompress(compressed)), _FileContent)


def write_single_file(run: Run, path: Path) -> None:
    provenance = _without_local_details(run.provenance())
    entries = [
        as_facts(provenance, entry.time)
        if isinstance(entry, Facts) and entry.topic == "provenance"
        else entry
        for entry in run.entries()
    ]
    content = _FileContent(replace(run.header, folder=None, command=()), run.summary, entries)
    compressed = zstandard.compress(to_msgpack(content), 15)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, format_line("frames") + sha256(compressed).digest() + compressed)
    path.chmod(0o644)


def _without_local_details(provenance: Provenance) -> Provenance:
    services = {
        tap: replace(service, model_file=service.model_file and Path(service.model_file).name)
        for tap, service in provenance.services.items()
    }
    return replace(provenance, scripts={}, services=services, git_commit=None, git_dirty=None)
