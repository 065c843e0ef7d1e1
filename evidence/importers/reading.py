"""From files to runs, and from there into a store."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Entry, Exit, Facts
from stillframe._core.evidence.importers.draft import Drafts, Scrub
from stillframe._core.evidence.importers.formats import FORMATS
from stillframe._core.evidence.importers.mapped import read_mapped
from stillframe._core.evidence.importers.mapped.maps import Map, load_map, map_for, shipped_map_for
from stillframe._core.evidence.importers.mapped.starter import no_map
from stillframe._core.evidence.importers.origin import SOURCE
from stillframe._core.evidence.importers.records import Input
from stillframe._core.evidence.importers.spool import FileRun, Spool
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.batch import WholeRun

Paths = Iterable[str | os.PathLike[str]]

# What a reader raises where a file does not have the shape of its format.
_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)


@contextmanager
def read_files(
    paths: Paths,
    *,
    map: str | os.PathLike[str] | None = None,
    passed: str | None = None,
    name: str | None = None,
    scrub: Scrub = lambda entry: entry,
    is_taken: Callable[[str], bool] = lambda name: False,
    unread: Callable[[Path, BadInput], None] | None = None,
) -> Iterator[list[FileRun]]:
    """The runs in some files, without a store.

    `map` is the path of a map or the name of a shipped one. `passed` names the field with each
    run's verdict, and with no map makes each record a run. With a `name` all runs go under it,
    and otherwise each file's runs go under the file's. `scrub` is given each entry of traffic.
    With `unread`, a file that cannot be read is handed to it and left out.
    """
    given = load_map(map) if map else None
    with tempfile.TemporaryFile() as spooled:
        spool = Spool(spooled)
        groups: dict[str, list[FileRun]] = {}
        for path in paths:
            try:
                with ExitStack() as held:
                    runs = _read(Input(Path(path), held), given, passed, Drafts(spool, scrub))
            except BadInput as error:
                if not unread:
                    raise
                unread(Path(path), error)
                continue
            key = name or _free_name(Path(path), lambda n: n in groups or is_taken(n))
            groups.setdefault(key, []).extend(runs)
        yield [run for key, runs in groups.items() for run in _named(runs, key)]


def store_runs(store: Store, runs: Sequence[FileRun]) -> None:
    """Store runs with the files that they came from, all or none, and give them their ids."""
    keepers = {run.file: run for run in reversed(runs)}
    whole = (WholeRun(r.header, _entries(r, keepers[r.file] is r), r.summary) for r in runs)
    for run, header in zip(runs, store.add(whole), strict=True):
        run.header = header


def _entries(run: FileRun, keeps_file: bool) -> Iterator[Entry]:
    # Were the file in each of its runs, reading a series would take the square of its size.
    for entry in run.entries():
        if type(entry) is Exit and keeps_file:
            yield from (Facts(topic=SOURCE, body=piece) for piece in run.file.pieces())
        yield entry


def _read(file: Input, map: Map | None, passed: str | None, drafts: Drafts) -> list[FileRun]:
    if not file.head.strip():
        raise file.refusal("", "it is empty. Name a file that holds a run.")
    name = "a log"
    try:
        if not map and (known := next((f for f in FORMATS if f.recognises(file)), None)):
            name = known.name
            known.read(file, drafts)
            if passed:
                file.warn(f"The field {passed} was not used: {name} has its own outcomes.")
        elif map := map_for(file, map or shipped_map_for(file), passed):
            name = read_mapped(file, map, drafts)
        else:
            raise no_map(file, [known.name for known in FORMATS])
        if drafts.has_credentials:
            file.warn("It holds credentials. They are not in the run, but stay in the kept file.")
        runs = [draft.finish(file, name) for draft in drafts.all]
    except _MISSHAPEN as error:
        near = drafts.all[-1].latest if drafts.all else ""
        what = f"{error} is missing" if isinstance(error, KeyError) else error
        problem = f"this does not have the shape of {name} ({what}). Mend it, or give a --map."
        raise file.refusal(near and f"at or after {near}", problem) from None
    if not runs:
        raise file.refusal("", f"it is {name}, but holds no run. Name a file that does.")
    return runs


def _free_name(path: Path, is_taken: Callable[[str], bool]) -> str:
    stem = Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", path.name)).stem
    stem = "".join(c if c.isprintable() else "_" for c in stem)
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name != "last" and not is_taken(name))


def _named(runs: list[FileRun], name: str) -> list[FileRun]:
    for position, run in enumerate(runs, 1):
        if len(runs) == 1:
            run.header = replace(run.header, name=name)
        else:
            run.header = replace(run.header, series=name, position=position)
    return runs
