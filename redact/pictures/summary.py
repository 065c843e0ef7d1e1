"""What a bundle does with its pictures, in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.text import count
from stillframe._core.redact.apply.picture_choices import NEEDS_OCR, NOT_ASKED_FOR, PictureOutcome
from stillframe._core.redact.apply.secret_search import BINARY
from stillframe._core.redact.policy import Policy

_METHODS = {
    ("boxes",): "the recorded boxes",
    ("ocr",): "OCR",
    ("boxes", "ocr"): "the recorded boxes and OCR",
}
_MAX_LABELS = 5


def describe_pictures(
    pictures: Sequence[PictureOutcome], policy: Policy, hides_text: bool
) -> Iterator[str]:
    """A line for each way in which pictures were searched, kept or left hidden."""
    groups = defaultdict[tuple[bool, str, tuple[str, ...]], list[PictureOutcome]](list)
    for picture in pictures:
        searched = () if picture.reason else picture.searched
        groups[not searched, picture.reason, searched].append(picture)
    for (_, reason, searched), group in sorted(groups.items()):
        start, labels = count(len(group), "picture"), _list_labels(group)
        covered = sum(picture.state == "covered" for picture in group)
        if searched:
            yield f"{start} searched by {_METHODS[searched]}: {covered} partly covered."
        elif reason == NOT_ASKED_FOR:
            yield f"{start} hidden. --pictures publishes pictures, and covers hidden text in them."
        elif reason:
            yield f"{start} left hidden ({labels}). The reason: {reason}."
        else:
            yield f"{start} kept and not searched ({labels}): {covered} partly covered."
    if unread := [picture for picture in pictures if picture.reason == NEEDS_OCR]:
        yield optional.OCR.hint()
        yield f"To publish a picture that was not searched, add --keep {unread[0].label}."
    if hides_text and (policy.spares(*BINARY) or (True, "", ()) in groups):
        yield "Warning: kept pictures are not searched, so they may show what the text hides."
    if any(picture.searched and not picture.reason for picture in pictures):
        yield "A search can miss text, so look at the pictures. --cover covers more."


def _list_labels(pictures: Sequence[PictureOutcome]) -> str:
    labels = list(dict.fromkeys(picture.label for picture in pictures))
    rest = f" and {len(labels) - _MAX_LABELS} more" if len(labels) > _MAX_LABELS else ""
    return ", ".join(labels[:_MAX_LABELS]) + rest
