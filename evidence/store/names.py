"""The names of runs' folders. They are the only index of runs, so a lookup opens no file."""

import os
import re
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple, Self

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Header

FOLDER_PATTERN = re.compile(r"[0-9]{16}-[0-9a-f]{12}-[0-9a-f]*-[0-9a-f]*-[0-9]{1,18}")


class FolderName(NamedTuple):
    """The parts of a run's folder name. Names are hashed, so that any text can be one."""

    stored_at: str
    """Microseconds since the epoch, padded so that folders sort by age."""
    id: str
    name_hash: str
    series_hash: str
    position: str

    @classmethod
    def from_header(cls, header: Header, stored_at: int) -> Self:
        hashes = hash_name(header.name), hash_name(header.series)
        return cls(f"{stored_at:016}", header.id, *hashes, str(header.position or 0))

    def __str__(self) -> str:
        return "-".join(self)


def hash_name(name: str | None) -> str:
    """How the name of a run or a series appears in a folder name. Empty if there is none."""
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:16] if name else ""


def check_names(header: Header) -> None:
    """Raise BadInput unless the run's name and series could be given on a command line."""
    # A run of an imported folder is SERIES/NAME, where the name may be a path.
    is_in_series = header.series and (header.name or "").startswith(f"{header.series}/")
    own_name = header.name.replace("/", "-") if header.name and is_in_series else header.name
    for name in own_name, header.series:
        if name is not None and (name in ("", "last") or "/" in name or not name.isprintable()):
            raise BadInput(
                f"{name!r} cannot be a name. Choose printable text with no slash, other than "
                "`last`."
            )


def parse_folders(folders: list[str], prefix: str = "") -> list[FolderName]:
    """Parse folder names. With `prefix`, only those in which a part after the first begins so."""
    return [FolderName(*folder.split("-")) for folder in folders if f"-{prefix}" in folder]


def find_series(folders: list[str], series: str) -> list[FolderName]:
    wanted = hash_name(series)
    return [folder for folder in parse_folders(folders, wanted) if folder.series_hash == wanted]


def resolve_reference(
    folders: list[str], reference: str, is_retest: Callable[[str], bool]
) -> list[FolderName]:
    """The runs that a name, an id prefix, `last`, a series or SERIES/3 stands for."""
    if not reference or not folders:
        return []
    if reference == "last":
        newest_first = sorted(folders, reverse=True)
        # Retests are passed over, so that `retest last` means the same run when it is given again.
        last = next((folder for folder in newest_first if not is_retest(folder)), newest_first[0])
        return parse_folders([last])
    series, _, position = reference.rpartition("/")
    if series and position.isdecimal() and "/" not in series:
        matches = [folder for folder in find_series(folders, series) if folder.position == position]
    else:
        matches = parse_folders(folders, hash_name(reference))
    prefix = reference.lower()
    # A bundle in the folder `b` must not be taken for the run whose id happens to begin with b.
    if not matches and re.fullmatch("[0-9a-f]+", prefix) and not os.path.lexists(reference):
        matches = [name for name in parse_folders(folders, prefix) if name.id.startswith(prefix)]
        if len(matches) > 1:
            raise BadInput(f"{len(matches)} ids begin with {prefix}. Give more of the id.")
    return sorted(matches, key=lambda folder: int(folder.position))


def has_conflict(new: list[FolderName], existing: list[FolderName]) -> bool:
    """Whether a new run has a name, or a position in a series, that an existing run has."""
    names = {folder.name_hash for folder in existing} - {""}
    series = {folder.series_hash for folder in existing} - {""}
    positions = {(folder.series_hash, folder.position) for folder in existing if folder.series_hash}
    return any(
        folder.name_hash in names
        or folder.name_hash in series
        or folder.series_hash in names
        or (folder.series_hash, folder.position) in positions
        for folder in new
    )
