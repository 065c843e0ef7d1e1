"""Text search over runs."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from os import PathLike, fspath

from stillframe._api.find import Reference
from stillframe._api.open_runs import open_runs
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.patterns import compile_regex
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.search import Match, Unsearched, search
from stillframe._core.evidence.store import Location, Store


def grep(
    text: str,
    *runs: Reference,
    ignore_case: bool = False,
    regex: bool = False,
    map: str | PathLike[str] | None = None,
    passed: str | None = None,
    store: Location = None,
    unsearched: Callable[[Unsearched], None] | None = None,
) -> list[Match]:
    """Find text in the events, traffic and output of these runs, or of the whole store.

    `unsearched` is told of each run that is damaged, or of which a bundle hides something.
    """
    matches = iter_matches(
        text,
        runs,
        ignore_case=ignore_case,
        regex=regex,
        map=map,
        passed=passed,
        store=store,
        unsearched=unsearched,
    )
    return list(matches)


def iter_matches(
    text: str,
    references: Sequence[Reference],
    *,
    ignore_case: bool,
    regex: bool,
    map: str | PathLike[str] | None = None,
    passed: str | None = None,
    store: Location = None,
    unsearched: Callable[[Unsearched], None] | None = None,
) -> Iterator[Match]:
    """As `grep`, but each match is given as soon as it is found."""
    flags = re.MULTILINE | (re.IGNORECASE if ignore_case else 0)
    try:
        pattern = compile_regex(text if regex else re.escape(text), flags)
    except re.error as error:
        raise BadInput(f"{text!r} is not a regular expression: {error}.") from None
    with ExitStack() as stack:
        runs: list[Run] = []
        for reference in references:
            if isinstance(reference, Run):
                runs.append(reference)
            else:
                opened = open_runs(Store(store), fspath(reference), map=map, passed=passed)
                runs += stack.enter_context(opened).runs
        for run in runs if references else Store(store).runs():
            yield from search(run, pattern, unsearched)
