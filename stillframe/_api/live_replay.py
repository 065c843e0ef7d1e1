"""Replaying with a live model: on the recorded browser, or on frozen pages."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from stillframe import launchers
from stillframe._api.find import Reference, reference_text, store_of
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.lookup import find_runs, is_series
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.live.archive import PageArchive, RunPages
from stillframe._core.replay.live.plan import LivePlan, plan_live_replay
from stillframe._core.replay.live.run import LiveReplay, run_live_replay
from stillframe._core.replay.options import ReplayOptions, choose_options
from stillframe._core.replay.setup import choose_command, read_task
from stillframe.agent.errors import AgentError


def replay_live(
    run: Reference,
    *,
    live: Mapping[str, str | None] = {},
    from_step: int = 1,
    command: Sequence[str] = (),
    name: str | None = None,
    pages: bool = True,
    ignore: str | Sequence[str] = (),
    volatile: str | Sequence[str] = (),
    store: Location = None,
) -> list[LiveReplay]:
    """Run the agent of a run, or of each run of a series, with the taps in `live` live.

    `live` gives each a URL, with `#NAME` for another model's name. If it is empty, the recorded
    models are asked again. `name` is that of the new run or series. Without `pages`, the browser
    is the recording even where there are frozen pages. `ignore` and `volatile` hold for the
    requests that the recording answers.
    """
    options = choose_options(ignore=ignore, volatile=volatile)
    store, reference = store_of([run], store), reference_text(run)
    replays = iter_live_replays(
        store, reference, live, from_step, command, name, pages=pages, options=options
    )
    return list(replays)


def iter_live_replays(
    store: Store,
    reference: str,
    live: Mapping[str, str | None],
    from_step: int,
    command: Sequence[str],
    name: str | None,
    *,
    pages: bool,
    options: ReplayOptions,
) -> Iterator[LiveReplay]:
    """As `replay_live`, one at a time. The arguments are checked for every run before the first."""
    runs = find_runs(store, reference)
    jobs = [(plan_live_replay(run, live, from_step), choose_command(run, command)) for run in runs]
    makes_series = is_series(reference, runs)
    if not name:
        first = runs[0].header
        label = first.series if makes_series and first.series else first.label
        name = free_name(f"{label.replace('/', '-')}-live", store.is_taken)
    store.check_name(name)
    pages_by_run: dict[str, RunPages] = {}
    for plan, chosen in jobs:
        parent = plan.run.header
        header = Header(
            name=None if makes_series else name,
            series=name if makes_series else None,
            origin="live",
            parent=parent.id,
            command=tuple(chosen.words),
            folder=chosen.cwd,
            patterns=parent.patterns,
        )
        archive = None
        if pages:
            related = _find_related_runs(store, plan.run, runs)
            for run_id, run in related.items():
                if run_id not in pages_by_run:
                    pages_by_run[run_id] = RunPages(run, options.ignore)
            related_pages = [pages_by_run[run_id] for run_id in related]
            archive = _open_archive(plan, related_pages, read_task(plan.run, chosen))
        scrubber = Scrubber(os.environ)
        yield run_live_replay(plan, archive, store, header, scrubber, _launch_chromium, options)


def _find_related_runs(store: Store, run: Run, others: Sequence[Run]) -> dict[str, Run]:
    """The runs whose pages count, by id: this one, its series, and the same for its parent."""
    header = run.header
    related = [run, *others]
    if header.series and store.lookup(header.id):
        related += store.lookup(header.series)
    if header.parent:
        for parent in store.lookup(header.parent):
            related += _find_related_runs(store, parent, ()).values()
    return {run.header.id: run for run in related}


def _open_archive(plan: LivePlan, runs: Sequence[RunPages], task: bytes) -> PageArchive | None:
    """The archive to freeze the pages with. None if there are no pages, or the browser is live."""
    captured = [pages for pages in runs if pages.browser_taps]
    if not captured:
        return None
    archive = PageArchive(captured, task, Scrubber(os.environ).scrub_entry)
    if archive.is_empty() or archive.browser_taps & plan.tools.keys():
        return None
    url = plan.path.initial_url or ""
    if url.startswith("http") and not archive.has(url):
        label = plan.run.header.label
        raise BadInput(
            f"{label} began on {url}, which was open before the recording and is not among its "
            "pages. Record it with an agent that navigates there, or use the recorded browser: "
            f"stillframe replay {shlex.quote(label)} --no-pages --live …"
        )
    return archive


@contextmanager
def _launch_chromium(*flags: str) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(launchers.start_chromium(*flags))
        except AgentError as error:
            raise BadInput(f"{error}\nOr use the recorded browser, with --no-pages.") from None
        yield url
