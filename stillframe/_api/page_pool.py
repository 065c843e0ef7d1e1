"""The pool of a run: the other runs whose pages it may be served, and a browser to show them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from stillframe import launchers
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe._core.replay.live.archive import RunPages
from stillframe._core.replay.live.fill import FILLED_TOPIC
from stillframe.agent.errors import AgentError


class PagePools:
    """Each run is indexed once, however many pools it is in."""

    def __init__(self, store: Store, ignore: Sequence[str] = ()) -> None:
        self._ignore = ignore
        self._store = store
        self._indexes: dict[str, RunPages] = {}
        self._has_filled: dict[str, bool] = {}

    def pool_of(self, run: Run, others: Sequence[Run] = ()) -> list[RunPages]:
        """The run's own pages come first. Empty if there are none at all."""
        if not run.header.id:  # It is still in the file that it was read from.
            return [pages for pages in [RunPages(run, self._ignore)] if pages.calls]
        related = self._find_related(run, others)
        related |= self._find_filled(related)
        for run_id in related.keys() - self._indexes.keys():
            self._indexes[run_id] = RunPages(related[run_id], self._ignore)

        def has_site(run_id: str | None) -> bool:
            """Filled pages belong to the state of their parent, and are nothing without it."""
            if run_id not in related:
                return False
            pages, parent = self._indexes[run_id], related[run_id].header.parent
            return has_site(parent) if parent else bool(pages.browser_taps or pages.calls)

        return [self._indexes[run_id] for run_id in related if has_site(run_id)]

    def _find_related(self, run: Run, others: Sequence[Run]) -> dict[str, Run]:
        """By id: this run, its series, and the same for its parent."""
        header = run.header
        related = [run, *others]
        if header.series and self._store.lookup(header.id):
            related += self._store.lookup(header.series)
        if header.parent:
            for parent in self._store.lookup(header.parent):
                related += self._find_related(parent, ()).values()
        return {run.header.id: run for run in related}

    def _find_filled(self, related: dict[str, Run]) -> dict[str, Run]:
        """The live replays of these runs that fetched pages, and those that link them to these."""
        later: list[Run] = []
        unseen = set(related)
        for run in self._store.runs(newest_first=True):
            unseen.discard(run.header.id)
            if not unseen:
                break
            if run.header.origin == "live" and run.summary.ending != "recording":
                later.append(run)
        descendants: dict[str, Run] = {}
        filled: dict[str, Run] = {}
        for child in reversed(later):
            if child.header.parent in related or child.header.parent in descendants:
                descendants[child.header.id] = child
                link: Run | None = child if self._is_filled(child) else None
                while link:
                    filled[link.header.id] = link
                    link = descendants.get(link.header.parent or "")
        return filled

    def _is_filled(self, run: Run) -> bool:
        if run.header.id not in self._has_filled:
            is_readable = run.summary.ending != "damaged"
            self._has_filled[run.header.id] = is_readable and bool(run.facts(FILLED_TOPIC))
        return self._has_filled[run.header.id]


@contextmanager
def launch_chromium(
    *flags: str, port: int = 0, window: bool = False, advice: str = ""
) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(launchers.start_chromium(*flags, port=port, window=window))
        except AgentError as error:
            raise BadInput(f"{error}\n{advice}".strip()) from None
        yield url
