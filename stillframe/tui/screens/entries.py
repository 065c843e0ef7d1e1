"""The screen that lists a step's raw entries, each with the SHA-256 of its body."""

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
from stillframe.tui import styles
from stillframe.tui.screens.table import TableScreen
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import TextPart
from stillframe.tui.widgets.virtual_table import TableColumn

_MAX_INDENTED_BYTES = 1 << 20
_COLUMNS = (
    TableColumn("Entry", 6, align_right=True),
    TableColumn("Time", 8, align_right=True, optional=True),
    TableColumn("", preferred_width=45),
    TableColumn("Bytes", 9, align_right=True),
    TableColumn("SHA-256", 12),
)


class _LoadedEntry(NamedTuple):
    entry: Entry
    data: bytes
    """What is shown and hashed: the body, or in a bundle the published line with its holes."""
    is_published_line: bool = False


class EntriesScreen(TableScreen):
    def __init__(
        self, run: Run, step: int, entry_indexes: range, search_pattern: re.Pattern[str] | None
    ) -> None:
        super().__init__(_COLUMNS)
        self._run = run.as_published()
        self._entry_indexes = entry_indexes
        self._search_pattern = search_pattern
        self._get_cells = lru_cache(256)(self._build_cells)
        subtitle = f"  step {step:,}, {count(len(entry_indexes), 'entry', 'entries')}"
        self.title_bar.show((run.header.label, styles.STRONG), subtitle)

    def on_mount(self) -> None:
        self.table.set_empty_message("This step comes from no entry.")
        self.show_rows(len(self._entry_indexes))

    def get_row(self, index: int) -> tuple[TextPart, ...]:
        return self._get_cells(self._entry_indexes[index])

    def show_detail(self, index: int) -> None:
        entry_index = self._entry_indexes[index]
        entry, data, is_published_line = self._load_entry(entry_index)
        document = StyledDocument(has_holes=is_published_line)
        document.add_line(entry_line(entry), styles.STRONG)
        if data:
            document.add_field("SHA-256", sha256(data).hexdigest(), width=0)
        if not is_published_line:  # That has the headers in it.
            for name, value in getattr(entry, "headers", ()):
                document.add(f"{name}: ", styles.FAINT).add_line(value)
        document.add(_format_body(data))
        pattern = self._search_pattern
        highlights = [(pattern, styles.MATCH)] if pattern else []
        self.detail.show(document, "Entry", f"{entry_index:,}", highlights)
        if pattern:
            self.detail.scroll_to_match(pattern)

    def _load_entry(self, entry_index: int) -> _LoadedEntry:
        try:
            entry = self._run.entry(entry_index)
            is_outside_slice = isinstance(entry, Facts) and entry.topic == "outside the slice"
            if isinstance(self._run, BundleRun) and not is_outside_slice:
                return _LoadedEntry(
                    entry, self._run.entry_json(entry_index), is_published_line=True
                )
        except (StillframeError, OSError, IndexError) as error:
            entry = Damaged(error=str(error))
        return _LoadedEntry(entry, entry.body)

    def _build_cells(self, entry_index: int) -> tuple[TextPart, ...]:
        entry, data, _ = self._load_entry(entry_index)
        preview = one_line(entry.body[:200].decode(errors="replace"))
        return (
            f"{entry_index:,}",
            (f"{entry.time:.3f}", styles.FAINT),
            (f"{entry_line(entry)}  {preview}", styles.BAD if isinstance(entry, Damaged) else ""),
            f"{len(data):,}" if data else "",
            (sha256(data).hexdigest()[:12] if data else "", styles.FAINT),
        )


def _format_body(data: bytes) -> str:
    """Indent JSON, without changing how its values are spelled. Leave anything else as it is."""
    if len(data) < _MAX_INDENTED_BYTES:
        with suppress(ValueError, RecursionError):
            data = msgspec.json.format(data, indent=2)
    return data.decode(errors="backslashreplace")
