"""Where a page's text was, from the reply to CDP's `DOMSnapshot.captureSnapshot`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from stillframe._core.evidence.base.pixels import Region
from stillframe._core.evidence.dialects.page.markup import element_from_tag
from stillframe._core.redact.pictures.lines import Line, overlap, undivided_line

METHOD = "DOMSnapshot.captureSnapshot"

_FIELDS = ("input", "textarea", "select")
_DRAWINGS = ("canvas", "img", "svg", "video", "object", "embed", "iframe", "frame")
_SCROLLBAR_WIDTH = 15
_NARROW, _WIDE = " fijlrtI.,:;'!|()[]-/", "mwMW@%"


@dataclass
class Layout:
    """All of its regions are in the coordinates of the top document."""

    viewport: Region
    page: Region
    lines: list[tuple[str, Region]] = field(default_factory=list)
    fields: list[tuple[str, Region]] = field(default_factory=list)
    """With all the text that each may show."""
    secret_fields: list[Region] = field(default_factory=list)
    drawings: list[Region] = field(default_factory=list)
    """Pictures, canvases and frames of other sites, whose text a layout does not have."""

    def list_views(self) -> list[Region]:
        """The parts of the page that a screenshot is likely to be of."""
        with_scrollbar = self.viewport._replace(width=self.viewport.width + _SCROLLBAR_WIDTH)
        return [self.viewport, with_scrollbar, self.page]

    def project(self, view: Region, width: int, height: int) -> "Layout":
        """What is in a picture of this size, which shows `view`, in the picture's pixels."""
        picture = Region(0, 0, width, height)
        across, down = width / view.width, height / view.height

        def move(region: Region) -> Region:
            x, y = (region.x - view.x) * across, (region.y - view.y) * down
            return Region(x, y, region.width * across, region.height * down)

        return Layout(
            picture,
            picture,
            [(text, move(it)) for text, it in self.lines if overlap(it, view)],
            [(text, move(it)) for text, it in self.fields if overlap(it, view)],
            [move(it) for it in self.secret_fields if overlap(it, view)],
            [move(it) for it in self.drawings if overlap(it, view)],
        )

    def list_lines(self) -> list[Line]:
        fields = [undivided_line(*it) for it in self.fields]
        return [*(_estimate_places(*it) for it in self.lines), *fields]


def read_layout(result: Any) -> Layout:
    """Raises LookupError, TypeError or ValueError if the reply is not as CDP has it."""
    top = result["documents"][0]
    _, _, width, height = top["layout"]["bounds"][0]
    viewport = Region(top.get("scrollOffsetX", 0), top.get("scrollOffsetY", 0), width, height)
    page = Region(0, 0, top.get("contentWidth") or width, top.get("contentHeight") or height)
    if min(width, height) <= 0:
        raise ValueError("the page has no size")
    layout = Layout(viewport, page)
    strings = [*result["strings"], ""]  # The index -1 stands for no string.
    waiting: list[tuple[int, Region | None]] = [(0, None)]
    unread = dict(enumerate(result["documents"]))
    while waiting:
        index, frame = waiting.pop()
        waiting += _Document(unread.pop(index), strings, frame).add_to(layout)
    return layout


class _Document:
    def __init__(self, document: Any, strings: list[str], frame: Region | None) -> None:
        self._strings, self._frame = strings, frame
        self._nodes, self._boxes = document["nodes"], document["layout"]
        self._text_boxes = document["textBoxes"]
        self._x = self._y = 0.0
        if frame and self._boxes["bounds"]:
            _, _, width, height = self._boxes["bounds"][0]
            border = max(min(frame.width - width, frame.height - height) / 2, 0)
            self._x = frame.x + border - document.get("scrollOffsetX", 0)
            self._y = frame.y + border - document.get("scrollOffsetY", 0)

    def add_to(self, layout: Layout) -> list[tuple[int, Region | None]]:
        """Returns the index and the place of each frame's document."""
        layout.lines += self._read_lines()
        inner_documents = self._read_column("contentDocumentIndex")
        values = self._read_field_texts()
        frames: list[tuple[int, Region | None]] = []
        for node, bounds in zip(self._boxes["nodeIndex"], self._boxes["bounds"], strict=True):
            tag = self._strings[self._nodes["nodeName"][node]].lower()
            if tag not in (*_FIELDS, *_DRAWINGS) or not (region := self._place(bounds)):
                continue
            words = [self._strings[index] for index in self._nodes["attributes"][node]]
            attributes = dict(zip(words[::2], words[1::2], strict=True))
            if node in inner_documents:
                frames.append((inner_documents[node], region))
            elif tag in _DRAWINGS or attributes.get("type") in ("image", "file"):
                layout.drawings.append(region)
            elif element_from_tag("", tag, attributes).secret:
                layout.secret_fields.append(region)
            else:
                shown = [*values[node], attributes.get("placeholder", "")]
                layout.fields.append((" ".join(shown), region))
        return frames

    def _read_lines(self) -> Iterator[tuple[str, Region]]:
        columns = (self._text_boxes[key] for key in ("layoutIndex", "bounds", "start", "length"))
        for index, bounds, start, length in zip(*columns, strict=True):
            # Its offsets count UTF-16 units.
            units = self._strings[self._boxes["text"][index]].encode("utf-16-le", "surrogatepass")
            text = units[2 * start : 2 * (start + length)].decode("utf-16-le", "replace")
            if text.strip() and (region := self._place(bounds)):
                yield text, region

    def _read_field_texts(self) -> dict[int, list[str]]:
        texts = defaultdict[int, list[str]](list)
        for name in "inputValue", "textValue":
            for node, value in self._read_column(name).items():
                texts[node].append(self._strings[value])
        parents = self._nodes["parentIndex"]
        selected = set(self._nodes.get("optionSelected", {}).get("index", ()))
        for node, parent in enumerate(parents) if selected else ():
            if parent in selected:
                for owner in parents[parent], parents[parents[parent]]:  # There may be an optgroup.
                    texts[owner].append(self._strings[self._nodes["nodeValue"][node]])
        return texts

    def _read_column(self, name: str) -> dict[int, int]:
        column = self._nodes.get(name) or {"index": (), "value": ()}
        return dict(zip(column["index"], column["value"], strict=True))

    def _place(self, bounds: list[float]) -> Region | None:
        x, y, width, height = bounds
        region = Region(x + self._x, y + self._y, width, height)
        return region if overlap(region, self._frame or region) else None


def _estimate_places(text: str, region: Region) -> Line:
    """A layout has the box of a line only. So allow for even letters and for uneven ones."""
    if max(text) > "\u024f":  # It may run from right to left, or mix wide and narrow scripts.
        return undivided_line(text, region)
    widths = [1 if it in _NARROW else 3 if it in _WIDE else 2.4 if it < "a" else 2 for it in text]
    uneven = [0, *accumulate(widths)]
    margin = region.height / 2 + region.width / 25
    places = []
    for at in range(len(text)):
        left = min(at / len(text), uneven[at] / uneven[-1]) * region.width - margin
        right = max((at + 1) / len(text), uneven[at + 1] / uneven[-1]) * region.width + margin
        left, right = max(left, -1), min(right, region.width + 1)
        places.append(region._replace(x=region.x + left, width=right - left))
    return Line(text, places, region)
