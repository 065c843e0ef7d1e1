"""Text search over runs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from os import fspath

from stillframe._api.find import Reference
from stillframe._api.open_runs import open_runs
from stillframe._core.evidence.analysis.search import Match, search
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.patterns import compile_regex
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location, Store


def grep(
    text: str,
    *runs: Reference,
    ignore_case: bool = False,
    regex: bool = False,
    store: Location = None,
) -> list[Match]:
    """Find text in the events, traffic and output of these runs, or of the whole store."""
    return list(iter_matches(text, runs, ignore_case=ignore_case, regex=regex, store=store))


def iter_matches(
    text: str,
    references: Sequence[Reference],
    *,
    ignore_case: bool,
    regex: bool,
    store: Location = None,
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
                runs += stack.enter_context(open_runs(Store(store), fspath(reference))).runs
        for run in runs if references else Store(store).runs():
            yield from search(run, pattern)
