"""Recipe 2 of a bundle's report.html: a page that is known by its hash, and then the records.

The blocks are lines of the bundle's own files, copied as they are. So they hold nothing that is not
verified, and no better dialect or statistic can change them. docs/bundle-format.md has the recipe.
"""

import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from itertools import chain, zip_longest
from pathlib import Path

from stillframe._core.evidence.bundle.manifest import (
    ENTRIES_FILE,
    EVENTS_FILE,
    HEADER_FILE,
    PARTS_FILE,
    Manifest,
)
from stillframe._core.evidence.bundle.untrusted import InvalidBundle, read_lines
from stillframe._core.evidence.report import NAME
from stillframe._core.evidence.report.page import (
    KNOWN_PAGES,
    format_block,
    render_page,
    start_block,
    stream_block,
)

RECIPE = NAME, 2

_SHOWN_ENTRY = re.compile(
    rb'\{"type":"(?:output"|facts",(?:"time":[^,]*,)?'
    rb'"topic":"(?:attempt|origin|record|retest|secret fields|telemetry)")'
)


def write_report(folder: Path, manifest: Manifest) -> None:
    with (folder / NAME).open("wb") as file:
        file.write(render_page())
        file.writelines(_render_blocks(folder, manifest))


def check_report(folder: Path, manifest: Manifest) -> None:
    """Raise unless all that follows the page is the bundle's records."""
    _, page_size = _read_page(folder)
    with (folder / NAME).open("rb") as file:
        file.seek(page_size)
        pieces = _render_blocks(folder, manifest)
        if any(file.read(len(piece)) != piece for piece in pieces) or file.read(1):
            raise InvalidBundle("derived", f"{NAME} does not follow from the records")


def has_known_page(folder: Path) -> bool:
    digest, _ = _read_page(folder)
    return digest in KNOWN_PAGES


def _read_page(folder: Path) -> tuple[str, int]:
    """The hash and the size of the lines before the first block."""
    digest, size = sha256(), 0
    for line in read_lines(folder / NAME):
        if line.startswith(start_block("index")):
            break
        digest.update(line)
        size += len(line)
    return digest.hexdigest(), size


def _render_blocks(folder: Path, manifest: Manifest) -> Iterator[bytes]:
    """What a table of runs needs comes first, as a browser takes seconds to read a large file."""
    runs = [f"runs/{attempt.run}/" for attempt in manifest.published]
    yield format_block("index", manifest.to_json())
    for run in runs:
        yield from stream_block(run + HEADER_FILE, read_lines(folder / run / HEADER_FILE))
    for run in runs:
        entries = filter(_SHOWN_ENTRY.match, read_lines(folder / run / ENTRIES_FILE))
        yield from stream_block(run + ENTRIES_FILE, entries)
        yield from stream_block(run + EVENTS_FILE, read_lines(folder / run / EVENTS_FILE))
    for run in runs:
        lines = read_lines(folder / run / PARTS_FILE)
        parts = (format_block(run + PARTS_FILE, line) for line in lines)
        names = [name for name in manifest.pictures or () if name.startswith(run)]
        pictures = (format_block(name, b64encode((folder / name).read_bytes())) for name in names)
        # By turns, so that the first step has both its text and its picture early.
        yield from chain.from_iterable(zip_longest(parts, pictures, fillvalue=b""))
