"""Folders that the agent did not choose, such as the one that it runs in."""

import re
from collections.abc import Iterator, Mapping

from stillframe._core.replay.match.values.align import Change, Mismatch

# Something that is a whole path, or its start: not the `/app` of `example.com/app` or `/apple`.
_PATH_START = re.compile(rb"(?:(?<![\w.-])|(?<=\\[nt]))/")
_PATH_END = re.compile(rb"(?![\w-])")


def is_path_at(text: bytes, start: int, end: int) -> bool:
    return bool(_PATH_START.match(text, start) and _PATH_END.match(text, end))


def explain_folder(
    mismatch: Mismatch, recorded: Mapping[str, str], current: Mapping[str, str]
) -> Iterator[Change]:
    """`recorded` and `current` have the folders by role."""
    for role, folder in recorded.items():
        old, new = (path.encode(errors="surrogatepass") for path in (folder, current.get(role, "")))
        if min(len(old), len(new)) <= len(b"/"):
            continue
        earliest = mismatch.recorded_at - min(max(len(old), len(new)), mismatch.agreed)
        start = mismatch.recorded.find(old, earliest, mismatch.recorded_at + len(old))
        if start >= 0 and is_path_at(mismatch.recorded, start, start + len(old)):
            yield Change("folder", old, new, mismatch.recorded_at - start)
