"""Searches the pictures of some runs for what must be covered, by recorded boxes and by OCR."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from stillframe._core.evidence.base import ocr
from stillframe._core.evidence.base.pixels import Region, Undecodable, open_picture
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.redact.apply.coincidences import SHORT_NUMBER
from stillframe._core.redact.apply.picture_choices import NEEDS_OCR, Searched
from stillframe._core.redact.apply.secret_search import PASSWORD_DOTS, Secret, SecretSearch
from stillframe._core.redact.apply.sites import SiteTracker
from stillframe._core.redact.detect.finder import SecretFinder
from stillframe._core.redact.pictures.fit import Ink
from stillframe._core.redact.pictures.layout import Layout
from stillframe._core.redact.pictures.lines import (
    Line,
    join_rows,
    join_screen,
    line_from_ocr,
    overlap,
)
from stillframe._core.redact.pictures.near_matches import NearMatcher
from stillframe._core.redact.pictures.readings import (
    Reading,
    load_reading,
    read_picture,
    save_reading,
)
from stillframe._core.redact.pictures.screens import RunScreens, Screen
from stillframe._core.redact.pictures.unseen import UnseenStrings
from stillframe._core.redact.policy import Policy

_MAX_ICON_WIDTH = 40
_MIN_VALUE_LENGTH = 6


class _RunPictures(NamedTuple):
    seal: RunSeal
    screens: RunScreens
    ids: list[bytes]
    """Those that the bundle may show."""


class PictureSearch:
    """`values` are the texts that the bundle hides. `finder` is new, and gets what OCR reads."""

    def __init__(
        self,
        runs: Mapping[RunSeal, SiteTracker],
        policy: Policy,
        values: Mapping[str, Secret],
        finder: SecretFinder,
        progress: Callable[[Sequence[RunSeal], str], Iterable[RunSeal]],
    ) -> None:
        self._unseen = UnseenStrings()
        self._readings: dict[bytes, Reading] = {}
        found = [self._list_pictures(seal, sites, policy) for seal, sites in runs.items()]
        self._read_all(found, progress)
        in_pixels = self._apply_rules(finder, policy)
        secrets = [*values.items(), *in_pixels]
        self.values = {value: it for value, it in in_pixels if len(value) >= _MIN_VALUE_LENGTH}
        """What the rules found in the pictures. The model may have read it there and said it."""
        self._exact = SecretSearch(
            secrets, [] if policy.spares(*PASSWORD_DOTS) else [PASSWORD_DOTS]
        )
        self._near = NearMatcher(secrets)
        self._kept = NearMatcher((value, Secret("", value)) for value in policy.keep)
        self.results = {run.seal: dict(self._search_run(run)) for run in found}

    def _list_pictures(self, seal: RunSeal, sites: SiteTracker, policy: Policy) -> _RunPictures:
        screens = RunScreens(seal, policy.slice(), sites.find_host, self._unseen.add_text)
        ids = [
            id for id, it in screens.by_id.items() if it.is_in_slice and not it.is_on_hidden_site
        ]
        return _RunPictures(seal, screens, ids)

    def _read_all(
        self,
        runs: list[_RunPictures],
        progress: Callable[[Sequence[RunSeal], str], Iterable[RunSeal]],
    ) -> None:
        pictures = [(run, picture_id) for run in runs for picture_id in run.ids]
        for run, picture_id in pictures:
            if reading := load_reading(run.seal.run.folder, picture_id):
                self._readings[picture_id] = reading
        unread = [(id, run) for run, id in pictures if id not in self._readings and ocr.available()]
        seals = progress([run.seal for _, run in unread], "Reading pictures") if unread else ()
        for seal, (picture_id, run) in zip(seals, unread, strict=True):
            try:
                known = self._readings.get(picture_id)
                reading = known or read_picture(run.screens.read_picture(picture_id))
            except Undecodable:
                continue  # `_search` says why.
            self._readings[picture_id] = reading
            save_reading(seal.run.folder, picture_id, reading)

    def _apply_rules(self, finder: SecretFinder, policy: Policy) -> list[tuple[str, Secret]]:
        """A secret may be in pixels alone, as on a canvas."""
        for reading in self._readings.values():
            lines = list(map(line_from_ocr, reading.lines))
            for arranged in lines, join_rows(lines):
                finder.add_text("\n".join(line.text for line in arranged))
        found = [Secret(hole_class, value) for value, hole_class in finder.secrets().items()]
        return [(it.value, it) for it in found + finder.plugin_secrets() if not policy.spares(*it)]

    def _search_run(self, run: _RunPictures) -> Iterator[tuple[bytes, Searched]]:
        for picture_id, screen in run.screens.by_id.items():
            if screen.is_on_hidden_site:
                yield picture_id, Searched(problem="it is from a hidden site")
            elif screen.is_in_slice:
                yield picture_id, self._search(run.screens, picture_id)

    def _search(self, screens: RunScreens, picture_id: bytes) -> Searched:
        try:
            image = open_picture(screens.read_picture(picture_id).file())
        except Undecodable as problem:
            return Searched(problem=str(problem))
        screen, reading = screens.by_id[picture_id], self._readings.get(picture_id)
        regions = _place_secret_fields(screens, screen, *image.size)
        methods = []
        if by_boxes := list(self._search_layouts(screens, screen, image, has_ocr=bool(reading))):
            methods.append("boxes")
            regions += (region for found in by_boxes for region in found)
        if reading:
            methods.append("ocr")
            regions += self._search_reading(reading)
        whole = Region(0, 0, *image.size)
        inside = tuple(sorted(set(filter(None, (overlap(region, whole) for region in regions)))))
        lines = map(line_from_ocr, reading.lines if reading else ())
        uncovered = tuple(line.list_outside(inside) for line in lines)
        return Searched(tuple(methods), inside, NEEDS_OCR, screen.record.skeleton.step, uncovered)

    def _search_reading(self, reading: Reading) -> list[Region]:
        lines = list(map(line_from_ocr, reading.lines))
        kept = list(self._kept.find(lines))
        unseen = self._unseen.find(join_rows(lines))
        return [
            *self._find_values(lines),
            *(region for region in unseen if not any(overlap(region, it) for it in kept)),
            # Whatever it says: one for a two-factor secret looks like any other.
            *(code.padded(code.width / 10, code.height / 10) for code in reading.qr_codes),
        ]

    def _search_layouts(
        self, screens: RunScreens, screen: Screen, image: Any, has_ocr: bool
    ) -> Iterator[list[Region]]:
        """What to cover, for each layout that fits the picture."""
        ink = None
        clip = screens.read_clip(screen)
        for layout in screens.read_layouts(screen):
            ink = ink or Ink(image)
            for view in filter(None, (clip, *layout.list_views())):
                shown = layout.project(view, *image.size)
                strays = ink.find_strays(shown)
                if strays is not None and (found := self._search_layout(shown, ink)) is not None:
                    icon_width = _MAX_ICON_WIDTH * image.width / view.width
                    unread = [*strays, *(it for it in shown.drawings if it.width > icon_width)]
                    yield found if has_ocr else found + unread
                    break

    def _search_layout(self, shown: Layout, ink: Ink) -> list[Region] | None:
        """None if hidden text is not quite where the layout has it, and so may be elsewhere."""
        regions = list(self._find_values(shown.list_lines()))
        for _, line in shown.lines:
            middle = line.padded(0, -line.height / 3)
            if any(overlap(middle, it) for it in regions) and not ink.fits(line, may_be_cut=True):
                return None
        return regions + shown.secret_fields

    def _find_values(self, lines: list[Line]) -> Iterator[Region]:
        if not lines:
            return
        # A value can be in pieces side by side, and a piece can be beside another column's.
        for arranged in lines, join_rows(lines):
            yield from self._near.find(arranged)
        screen = join_screen(lines)
        for line in *lines, screen:
            for start, end, _ in self._exact.find_exact_spans(line.text):
                # Only the rows around a short number tell whether it just counts something.
                if line is screen or not SHORT_NUMBER.fullmatch(line.text, start, end):
                    yield from line.locate(start, end)


def _place_secret_fields(
    screens: RunScreens, screen: Screen, width: int, height: int
) -> list[Region]:
    """Where in a picture the recorder itself saw secret fields."""
    seen = screens.read_secret_fields(screen)
    if not seen and not screen.typed_into:
        return []
    clip = screens.read_clip(screen)
    if seen and min(seen.viewport) > 0:
        is_viewport = clip and clip.height <= seen.viewport[1]
        x, y = seen.scroll or (clip[:2] if clip and is_viewport else (0, 0))
        viewport = Region(x, y, *seen.viewport)
        boxes = [Region(*element.box) for element in seen.fields if element.box]
    else:
        viewport, boxes = clip or Region(0, 0, width, height), screen.typed_into
    view = clip or viewport
    if not clip and height / width > 1.25 * viewport.height / viewport.width:  # The full page.
        view = Region(0, 0, viewport.width, viewport.width * height / width)
    on_page = [box._replace(x=box.x + viewport.x, y=box.y + viewport.y) for box in boxes]
    return Layout(viewport, view, secret_fields=on_page).project(view, width, height).secret_fields
