"""Says which files of a folder were not read as runs."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.importers.folders.repeats import AlreadyCounted
from stillframe._core.evidence.importers.input_file import NotALog
from stillframe._core.evidence.importers.mapped.starter import MapNeeded

_MAX_NAMES = 5


def describe_broken(unread: Mapping[Path, BadInput]) -> dict[Path, str]:
    """A line for each file that may be a log, and could not be read."""
    return {
        path: f"Left out: {str(error).splitlines()[0]}"
        for path, error in unread.items()
        if not isinstance(error, NotALog)
    }


def describe_unread_verdicts(unread: Mapping[Path, BadInput]) -> str | None:
    """Where files that were passed over seem to hold verdicts, how to read the commonest."""
    found = Counter(
        (path.name, error.verdicts[0])
        for path, error in unread.items()
        if isinstance(error, MapNeeded) and error.verdicts
    )
    if not found:
        return None
    [((name, field), _)] = found.most_common(1)
    files = f"{count(found.total(), 'file')}, such as {name}," if found.total() > 1 else name
    return f"{files} may hold other verdicts: try --passed {shlex.quote(field)}"


def describe_passed_over(unread: Mapping[Path, BadInput]) -> list[str]:
    """A line for each reason why files were taken for no logs."""
    by_reason = defaultdict[str, list[Path]](list)
    for path, error in unread.items():
        if isinstance(error, AlreadyCounted):
            by_reason[error.reason].append(path)
        elif isinstance(error, MapNeeded):
            by_reason["in no known format"].append(path)
        elif isinstance(error, NotALog):
            by_reason["without the fields that were asked for"].append(path)
    lines = []
    for reason, paths in by_reason.items():
        names = ", ".join(map(str, paths[:_MAX_NAMES])) + (", …" if paths[_MAX_NAMES:] else ".")
        lines.append(f"Passed over {count(len(paths), 'file')} {reason}: {names}")
    return lines
