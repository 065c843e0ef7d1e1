"""Replaying with a live model: on the recorded browser, or on frozen pages."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from stillframe._api.find import Reference, reference_text, store_of
from stillframe._api.page_pool import PagePools, launch_chromium
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.lookup import find_runs, is_series
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.live.archive import PageArchive, RunPages
from stillframe._core.replay.live.fill import choose_fill_sites
from stillframe._core.replay.live.plan import LivePlan, plan_live_replay
from stillframe._core.replay.live.run import LiveReplay, run_live_replay
from stillframe._core.replay.options import ReplayOptions, choose_options
from stillframe._core.replay.setup import choose_command, read_task


def replay_live(
    run: Reference,
    *,
    live: Mapping[str, str | None] = {},
    from_step: int = 1,
    command: Sequence[str] = (),
    name: str | None = None,
    pages: bool = True,
    fill: bool = False,
    fill_from: str | Sequence[str] = (),
    series: str | None = None,
    ignore: str | Sequence[str] = (),
    volatile: str | Sequence[str] = (),
    store: Location = None,
) -> list[LiveReplay]:
    """Run the agent of a run, or of each run of a series, with the taps in `live` live.

    `live` gives each a URL, with `#NAME` for another model's name. If it is empty, the recorded
    models are asked again. `name` is that of the new run or series. Without `pages`, the browser
    is the recording even where there are frozen pages. `ignore` and `volatile` hold for the
    requests that the recording answers. With `fill`, a missing page is fetched from the live site,
    which `fill_from` must name if the run was not recorded here. The new runs join `series`.
    """
    options = choose_options(ignore=ignore, volatile=volatile)
    store, reference = store_of([run], store), reference_text(run)
    replays = iter_live_replays(
        store,
        reference,
        live,
        from_step,
        command,
        name,
        pages=pages,
        options=options,
        fill=fill,
        fill_from=[fill_from] if isinstance(fill_from, str) else fill_from,
        series=series,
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
    fill: bool = False,
    fill_from: Sequence[str] = (),
    series: str | None = None,
) -> Iterator[LiveReplay]:
    """As `replay_live`, one at a time. The arguments are checked for every run before the first."""
    runs = find_runs(store, reference)
    jobs = [(plan_live_replay(run, live, from_step), choose_command(run, command)) for run in runs]
    if name and series:
        raise BadInput("Give the new runs either a --name or a --series to join, and not both.")
    makes_series = bool(series) or is_series(reference, runs)
    name = series or _choose_name(store, name, runs[0].header, makes_series)
    pools = PagePools(store, options.ignore)
    launch = partial(launch_chromium, advice="Or use the recorded browser, with --no-pages.")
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
        pool = pools.pool_of(plan.run, runs) if pages else []
        archive = _open_archive(plan, pool, read_task(plan.run, chosen))
        sites: set[str] = set()
        if fill or fill_from:
            if not archive:
                raise BadInput(
                    f"--fill adds to frozen pages, and this replay of {plan.run.reference} has "
                    "none. Record it with --pages, and leave out --no-pages."
                )
            sites = choose_fill_sites(pool, fill_from)
        scrubber = Scrubber(os.environ)
        yield run_live_replay(plan, archive, store, header, scrubber, launch, options, sites)


def _choose_name(store: Store, name: str | None, first: Header, makes_series: bool) -> str:
    if not name:
        label = first.series if makes_series and first.series else first.label
        name = free_name(f"{label.replace('/', '-')}-live", store.is_taken)
    store.check_name(name)
    return name


def _open_archive(plan: LivePlan, pool: Sequence[RunPages], task: bytes) -> PageArchive | None:
    """The archive to freeze the pages with. None if there are no pages, or the browser is live."""
    if not any(pages.browser_taps for pages in pool):
        return None
    archive = PageArchive(pool, task, Scrubber(os.environ).scrub_entry)
    if archive.is_empty() or archive.browser_taps & plan.tools.keys():
        return None
    url = plan.path.initial_url or ""
    if url.startswith("http") and not archive.has(url):
        label = plan.run.header.label
        raise BadInput(
            f"{label} began on {url}, which was open before the recording and is not among its "
            "pages. Record it with an agent that navigates there, or add --no-pages to use the "
            "recorded browser."
        )
    return archive
