"""The names of runs' folders, which are the only index of runs."""

import re
from collections.abc import Callable
from hashlib import sha256
from itertools import filterfalse
from typing import NamedTuple

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Header

FOLDER = re.compile(r"[0-9]{16}-[0-9a-f]{12}-[0-9a-f]*-[0-9a-f]*-[0-9]{1,18}")


class Slot(NamedTuple):
    """A run's folder name. Names go in as hashes, so that any text can be one."""

    stored: str
    id: str
    name: str
    series: str
    position: str

    @classmethod
    def of(cls, header: Header, stored: int) -> "Slot":
        keys = key(header.name), key(header.series), str(header.position or 0)
        return cls(f"{stored:016}", header.id, *keys)

    @property
    def folder(self) -> str:
        return "-".join(self)


def key(name: str | None) -> str:
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:16] if name else ""


def check_names(header: Header) -> None:
    for name in header.name, header.series:
        if name is not None and (name in ("", "last") or "/" in name or not name.isprintable()):
            raise BadInput(
                f"{name!r} cannot be a name. Choose printable text with no slash, other than "
                "`last`."
            )


def slots(folders: list[str], part: str = "") -> list[Slot]:
    """The slots of which some part begins so."""
    return [Slot(*name.split("-")) for name in folders if f"-{part}" in name]


def members(folders: list[str], series: str) -> list[Slot]:
    wanted = key(series)
    return [slot for slot in slots(folders, wanted) if slot.series == wanted]


def select(folders: list[str], reference: str, is_retest: Callable[[str], bool]) -> list[Slot]:
    """What a name, an id prefix, `last`, a series or SERIES/3 stands for."""
    if reference == "last":
        newest = sorted(folders, reverse=True)
        # Retests are passed over, so that `retest last` means the same run when it is given again.
        return slots([next(filterfalse(is_retest, newest), newest[0])] if newest else [])
    series, _, position = reference.rpartition("/")
    if series:
        found = [slot for slot in members(folders, series) if slot.position == position]
    else:
        found = slots(folders, key(reference)) if reference else []
    if not found and re.fullmatch("[0-9a-f]+", prefix := reference.lower()):
        found = [slot for slot in slots(folders, prefix) if slot.id.startswith(prefix)]
        if len(found) > 1:
            raise BadInput(f"{len(found)} ids begin with {prefix}. Give more of the id.")
    return sorted(found, key=lambda slot: int(slot.position))


def clash(new: list[Slot], old: list[Slot]) -> bool:
    """Whether any of the new runs has a name, or a place in a series, that an old one has."""
    named, series = {slot.name for slot in old} - {""}, {slot.series for slot in old} - {""}
    places = {(slot.series, slot.position) for slot in old if slot.series}
    return any(
        s.name in named or s.name in series or s.series in named or (s.series, s.position) in places
        for s in new
    )
