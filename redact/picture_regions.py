"""The regions that a user names to be covered, such as `BINARY3:40,120,300,24`."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from stillframe._core.evidence.base.pixels import Region

_FORM = re.compile(
    r"\s*(BINARY[0-9*]+|\*)\s*:" + ",".join([r"\s*([0-9]{1,9})\s*"] * 4), re.IGNORECASE
)


class NamedRegion(NamedTuple):
    label: str
    """A picture's label, or a glob for several."""
    region: Region

    def is_for(self, label: str) -> bool:
        return fnmatchcase(label, self.label)


def parse_region(text: str) -> NamedRegion:
    """Raises ValueError, with a message for the user."""
    match = _FORM.fullmatch(text)
    if not match or not int(match[4]) or not int(match[5]):
        raise ValueError(
            f"{text!r} is no region. Write a picture's label, then x, y, width and height in "
            "pixels from its top left corner, as in BINARY3:40,120,300,24."
        )
    return NamedRegion(match[1].upper(), Region(*map(int, match.groups()[1:])))
