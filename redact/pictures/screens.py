"""The pictures that a run's steps show, each with what the run recorded of the page at the time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from stillframe._core.evidence.base.pixels import Region
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.datamodel.inspections import SECRET_FIELDS_TOPIC, SecretFields
from stillframe._core.evidence.datamodel.pictures import Picture, find_picture
from stillframe._core.evidence.dialects.nested_sessions import unwrap_json
from stillframe._core.evidence.seal.parts import Part
from stillframe._core.evidence.seal.records import SealRecord
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RUN_KIND
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.pictures import layout
from stillframe._core.redact.pictures.layout import Layout

_SECRET_FIELDS = f'"topic":"{SECRET_FIELDS_TOPIC}"'.encode()


@dataclass
class Screen:
    """A picture where the run first has it."""

    record: SealRecord
    entries: list[int]
    """Those of the first and last message of the screenshot that it is, or was made from."""
    layouts: list[int]
    """The entries with layouts that no action of the agent's parts from it."""
    typed_into: list[Region]
    """The secret fields that the agent has used on this page, in the viewport."""
    is_on_hidden_site: bool = False
    is_in_slice: bool = False


@dataclass
class _Page:
    """What is known of the page while the events are read."""

    url: str | None = None
    screenshot: list[int] = field(default_factory=list)
    layouts: list[int] = field(default_factory=list)
    typed_into: list[Region] = field(default_factory=list)

    def add(self, event: JsonObject) -> None:
        if event["kind"] == "effect":
            # New lists, since the screens so far share the old ones.
            self.screenshot, self.layouts = [], []
            element = event["element"] or {}
            if event["action"] in ("navigate", "scroll"):
                self.typed_into = []
            elif element.get("secret") and element.get("box"):
                self.typed_into = [*self.typed_into, Region(*element["box"])]
        elif event["kind"] == "snapshot":
            if event["url"] and self.url not in (None, event["url"]):
                self.typed_into = []
            self.url = event["url"] or self.url
            if event["image"]:
                self.screenshot = event["entries"]
            if event["how"] == layout.METHOD:
                self.layouts += event["entries"][-1:]


class RunScreens:
    """Reads a run's events once. `add_text` is given each of their other strings."""

    def __init__(
        self,
        seal: RunSeal,
        bounds: Slice,
        is_on_hidden_site: Callable[[int, JsonObject], object],
        add_text: Callable[[str], None],
    ) -> None:
        self.by_id: dict[bytes, Screen] = {}
        self._reader = seal.new_reader()
        self._add_text = add_text
        self._ids_by_part: dict[str, list[bytes]] = {}
        self._entries: dict[int, SealRecord] = {}
        """Those that some screen may need."""
        self._field_entries: list[int] = []
        page = _Page()
        wanted: set[int] = set()
        entry_count = 0
        for record, _ in seal.records():
            if record.skeleton.kind == ENTRY_KIND:
                if _SECRET_FIELDS in record.fields:
                    self._field_entries.append(entry_count)
                if entry_count in wanted or _SECRET_FIELDS in record.fields:
                    self._entries[entry_count] = record
                entry_count += 1
            elif record.skeleton.kind != RUN_KIND:
                event = self._reader.read(record)
                page.add(event)
                wanted.update(page.screenshot, page.layouts)
                for picture_id in self._find_ids(event):
                    if picture_id not in self.by_id:
                        is_hidden = bool(is_on_hidden_site(record.skeleton.step, event))
                        known = page.screenshot, page.layouts, page.typed_into
                        self.by_id[picture_id] = Screen(record, *known, is_hidden)
                    self.by_id[picture_id].is_in_slice |= bounds.includes(record.skeleton)

    def read_picture(self, picture_id: bytes) -> Picture:
        strings = _list_strings(self._reader.read(self.by_id[picture_id].record))
        texts = (it for item in strings for it in _expand(item))
        return next(it for it in map(find_picture, texts) if it and it.id == picture_id)

    def read_layouts(self, screen: Screen) -> Iterator[Layout]:
        for index in screen.layouts:
            with suppress(LookupError, TypeError, ValueError):  # The picture then has no boxes.
                yield layout.read_layout(self._read_body(index)["result"])

    def read_clip(self, screen: Screen) -> Region | None:
        """The part of the page that the screenshot was asked to show, in CSS pixels."""
        with suppress(LookupError, TypeError, ValueError):
            clip = self._read_body(screen.entries[0])["params"]["clip"]
            region = Region(*(float(clip[key]) for key in Region._fields))
            return region if min(region.width, region.height) > 0 else None
        return None

    def read_secret_fields(self, screen: Screen) -> SecretFields | None:
        """What the recorder saw last before the screenshot came."""
        earlier = [it for it in self._field_entries if screen.entries and it < screen.entries[-1]]
        return msgspec.convert(self._read_body(earlier[-1]), SecretFields) if earlier else None

    def _read_body(self, index: int) -> Any:
        return unwrap_json(self._reader.read(self._entries[index])["json"])

    def _find_ids(self, value: Any) -> Iterator[bytes]:
        for item in _list_strings(value):
            if isinstance(item, Part):
                if item.name not in self._ids_by_part:
                    self._ids_by_part[item.name] = list(self._find_ids(item.read()))
                yield from self._ids_by_part[item.name]
            elif picture := find_picture(item):
                yield picture.id
            else:
                self._add_text(item)


def _list_strings(value: Any) -> Iterator[Any]:
    """The strings and the parts in a JSON value."""
    if type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _list_strings(item)
    elif type(value) in (str, Part):
        yield value


def _expand(item: str | Part) -> Iterator[str]:
    return _list_strings(item.read() if isinstance(item, Part) else item)
