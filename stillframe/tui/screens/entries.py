"""The raw entries of a step, each with the SHA-256 of its body."""

import re
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.describe import entry_line
from stillframe._core.evidence.datamodel.entries import Damaged, Entry, Facts
from stillframe._core.evidence.run import Run
from stillframe.tui import looks
from stillframe.tui.document import Document
from stillframe.tui.screens.listing import Listing
from stillframe.tui.widgets.bar import Part
from stillframe.tui.widgets.table import Column

_MOST_INDENTED = 1 << 20


class _Read(NamedTuple):
    entry: Entry
    data: bytes
    """The body. In a bundle it is the published line, which has the holes."""
    is_line: bool = False


class EntriesScreen(Listing):
    COLUMNS = (
        Column("Entry", 6, right=True),
        Column("Time", 8, right=True, optional=True),
        Column("", least=45),
        Column("Bytes", 9, right=True),
        Column("SHA-256", 12),
    )

    def __init__(self, run: Run, step: int, indexes: range, sought: re.Pattern[str] | None) -> None:
        super().__init__()
        self._run, self._indexes, self._sought = run, indexes, sought
        self._cells = lru_cache(256)(self._read_cells)
        title = f"  step {step:,}, {count(len(indexes), 'entry', 'entries')}"
        self.head.show((run.header.label, looks.STRONG), title)

    def on_mount(self) -> None:
        self.table.empty = "This step comes from no entry."
        self.detail.highlights = [(self._sought, looks.MATCH)] if self._sought else []
        self.show_rows(len(self._indexes))

    def row(self, index: int) -> tuple[Part, ...]:
        return self._cells(self._indexes[index])

    def _read(self, number: int) -> _Read:
        try:
            entry = self._run.entry(number)
            is_out = isinstance(entry, Facts) and entry.topic == "outside the slice"
            if isinstance(self._run, BundleRun) and not is_out:
                return _Read(entry, self._run.line(number), is_line=True)
        except (StillframeError, OSError, IndexError) as error:
            entry = Damaged(error=str(error))
        return _Read(entry, entry.body)

    def _read_cells(self, number: int) -> tuple[Part, ...]:
        entry, data, _ = self._read(number)
        start = one_line(entry.body[:200].decode(errors="replace"))
        return (
            f"{number:,}",
            (f"{entry.time:.3f}", looks.FAINT),
            (f"{entry_line(entry)}  {start}", looks.BAD if isinstance(entry, Damaged) else ""),
            f"{len(data):,}" if data else "",
            (sha256(data).hexdigest()[:12] if data else "", looks.FAINT),
        )

    def describe(self, index: int) -> None:
        entry, data, is_line = self._read(self._indexes[index])
        document = Document(has_holes=is_line).line(entry_line(entry), looks.STRONG)
        document.field("SHA-256", data and sha256(data).hexdigest(), width=0)
        for name, value in () if is_line else getattr(entry, "headers", ()):
            document.add(f"{name}: ", looks.FAINT).line(value)
        self.detail.show(document.add(_readable(data)), "Entry", f"{self._indexes[index]:,}")
        if self._sought:
            self.detail.reveal(self._sought)


def _readable(data: bytes) -> str:
    """JSON is indented, and else left as it was spelled."""
    with suppress(ValueError, RecursionError):
        data = msgspec.json.format(data, indent=2) if len(data) < _MOST_INDENTED else data
    return data.decode(errors="backslashreplace")
