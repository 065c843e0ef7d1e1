"""Chooses how a bundle has each picture: hidden, as it was recorded, or as pixels with covers."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.pixels import Pixels, Region, Undecodable
from stillframe._core.evidence.datamodel.pictures import Picture
from stillframe._core.evidence.seal.holes import format_picture_mark
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.tiles import find_tiles
from stillframe._core.redact.apply.pictures import find_picture_start
from stillframe._core.redact.apply.secret_search import BINARY, Secret, SecretSearch
from stillframe._core.redact.picture_regions import parse_region
from stillframe._core.redact.policy import Policy

NOT_ASKED_FOR = "pictures were not asked for"
NEEDS_OCR = "the run has no boxes that fit it, and the `ocr` extra is not installed"
_MIN_VALUE_LENGTH = 6


class Searched(NamedTuple):
    """What a search of one picture found."""

    methods: tuple[str, ...] = ()
    """Any of `boxes` and `ocr`. With none, it was not searched."""
    regions: tuple[Region, ...] = ()
    problem: str = "no step shows it"
    """Why it was not searched."""
    step: int = 0
    """The first that shows it."""
    uncovered_lines: tuple[tuple[str, ...], ...] = ()
    """What OCR read outside the regions: for each line, the pieces between them."""


class PictureOutcome(Struct, frozen=True):
    """What a bundle does with one picture of one run."""

    label: str
    """The label by which a policy keeps or covers it."""
    run: str
    state: Literal["shown", "covered", "hidden"]
    searched: tuple[str, ...] = ()
    """Any of `boxes` and `ocr`."""
    regions: tuple[tuple[int, ...], ...] = ()
    """What is covered, or would have to be: x, y, width and height."""
    reason: str = ""
    """Why it is hidden."""
    file: str | None = None
    """Its path from the run's folder in the bundle. A run of the first release has it as base64."""


class PictureFile(NamedTuple):
    name: str
    picture: Picture
    pixels: Pixels | None
    """None where the file is published as it was recorded."""
    covered: frozenset[int]


class PictureChooser:
    """For one pass over the records of a bundle, in order."""

    def __init__(
        self,
        policy: Policy,
        search: Mapping[RunSeal, Mapping[bytes, Searched]],
        values: Mapping[str, Secret],
    ) -> None:
        self._policy = policy
        self._search = search
        self._values = values
        self._regions = list(map(parse_region, policy.cover))
        self._unused_regions = dict(zip(self._regions, policy.cover, strict=True))
        self._labels: dict[object, str] = {}
        """Numbered as if nothing were kept, so that keeping one does not rename the next."""
        self._kept_files: dict[object, bool] = {}
        self._outcomes: dict[tuple[RunSeal, bytes], PictureOutcome] = {}
        self._seal: RunSeal
        self.new_files: list[PictureFile] = []
        """Those that the last record is the first to show."""

    def begin_run(self, seal: RunSeal) -> None:
        self._seal = seal

    def show_picture(self, picture: Picture, assign_label: Callable[[], str]) -> str | None:
        """What to write for the base64 of a text that is one picture. None to hide it."""
        key = self._seal, picture.id
        outcome = self._outcomes.get(key)
        if not outcome:
            outcome = self._outcomes[key] = self._choose(picture, assign_label)
        if outcome.file:
            return format_picture_mark(outcome.file, picture.is_url_safe)
        return None if outcome.state == "hidden" else picture.digits

    def keeps_file(self, key: object, digits: str) -> bool:
        """Whether to show any other binary data, which can be a picture inside a longer text."""
        if key not in self._kept_files:
            may_need_cover = (self._policy.pictures or self._regions) and find_picture_start(
                digits
            ) is not None
            self._kept_files[key] = (
                self._is_kept(self.label(key))
                and not may_need_cover
                and not self._holds_secret(digits)
            )
        return self._kept_files[key]

    def finish(self) -> list[PictureOutcome]:
        """Call this after the pass. It raises if a region was passed over, and so is in view."""
        for text in self._unused_regions.values():
            raise BadInput(
                f"The region {text} is in no picture of this bundle. To see the pictures and their "
                "labels, publish with --pictures --dry-run, and without that region."
            )
        return list(self._outcomes.values())

    def label(self, key: object) -> str:
        """The label by which a policy names a picture or a file."""
        return self._labels.setdefault(key, f"{BINARY.hole_class}{len(self._labels) + 1}")

    @cached_property
    def _matcher(self) -> SecretSearch:
        # A shorter value would be in the bytes of any picture by chance.
        return SecretSearch(it for it in self._values.items() if len(it[0]) >= _MIN_VALUE_LENGTH)

    def _holds_secret(self, digits: str) -> bool:
        """Whether a hidden value is in the bytes behind some base64, such as in their metadata."""
        return bool(self._matcher.find_exact_spans(digits))

    def _is_kept(self, label: str) -> bool:
        return self._policy.spares(*BINARY) or self._policy.spares(BINARY.hole_class, label)

    def _choose(self, picture: Picture, assign_label: Callable[[], str]) -> PictureOutcome:
        label = self.label(picture.id)
        found = Searched(problem=NOT_ASKED_FOR)
        if self._policy.pictures:
            found = self._search[self._seal].get(picture.id, Searched())
        regions = [*found.regions, *(it.region for it in self._regions if it.is_for(label))]
        pixels, reason = None, "" if found.methods or self._is_kept(label) else found.problem
        if not reason and (regions or found.methods):
            pixels, reason = self._read_pixels(picture, must_cover=bool(regions))
        if not reason and not pixels and self._holds_secret(picture.digits):
            reason = "its file has a hidden value in it"
        self._note_regions_used(label, pixels)
        covered = find_tiles(pixels.width, pixels.height, regions) if pixels else frozenset()
        name = None
        if not reason and picture.id in self._seal.pictures.sealed:
            number = assign_label().removeprefix(BINARY.hole_class)
            name = f"pictures/{number}.{'png' if pixels else picture.suffix}"
            self.new_files.append(PictureFile(name, picture, pixels, covered))
        return PictureOutcome(
            label,
            self._seal.run.header.label,
            "hidden" if reason else "covered" if covered else "shown",
            found.methods,
            tuple(tuple(map(round, region)) for region in regions),
            reason,
            name,
        )

    def _read_pixels(self, picture: Picture, must_cover: bool) -> tuple[Pixels | None, str]:
        """Its pixels, which leave any metadata behind, or else why it must stay hidden."""
        try:
            return self._seal.pictures.read_pixels(picture), ""
        except Undecodable as problem:
            return None, f"covers are needed, but {problem}" if must_cover else ""

    def _note_regions_used(self, label: str, pixels: Pixels | None) -> None:
        for named in self._regions:
            if named.is_for(label) and (
                not pixels or find_tiles(pixels.width, pixels.height, [named.region])
            ):
                self._unused_regions.pop(named, None)
