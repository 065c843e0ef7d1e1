"""A run's frozen site with no agent: `serve` gives a browser on it, and `check_pages` tests it."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

from stillframe._api.find import Reference, reference_text, store_of
from stillframe._api.open_runs import open_runs
from stillframe._api.page_pool import PagePools, launch_chromium
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.origin import LISTED_PAGES
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Location
from stillframe._core.recorder.process.clock import CLOCK_TOPIC
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.live.archive import PageArchive, RunPages
from stillframe._core.replay.live.frozen_pages import NO_NETWORK_FLAGS, FrozenPages
from stillframe._core.replay.options import choose_options
from stillframe._core.replay.routes.freeze_check import PageCheck, check_pages_in, list_documents
from stillframe._core.replay.routes.tab import OwnTab, attach_own_browser

T = TypeVar("T")


class FrozenSite:
    """A running Chromium whose whole network is a recording."""

    def __init__(self, url: str, pages: list[str], archive: PageArchive) -> None:
        self.url = url
        """Its DevTools address, as Playwright's `connect_over_cdp` takes it."""
        self.pages = pages
        """The recorded pages. The first is open."""
        self._archive = archive

    @property
    def is_running(self) -> bool:
        """False once the browser has been closed."""
        address = urlsplit(self.url)
        with socket.socket() as probe:
            return probe.connect_ex((address.hostname, address.port)) == 0

    @property
    def left(self) -> str | None:
        """Why the browser is off the recording, once it has opened or written what that lacks."""
        return self._archive.gaps.off_recording_reason(has_passed=True)

    @property
    def missing(self) -> list[str]:
        """What else the pages have asked for in vain."""
        return list(self._archive.gaps.missing)

    @property
    def unchecked(self) -> list[str]:
        """What was served on trust, such as a login whose password could not be compared."""
        return list(self._archive.gaps.unchecked)


@contextmanager
def serve(
    run: Reference,
    *,
    port: int = 0,
    window: bool = False,
    store: Location = None,
    on_message: Callable[[str], None] | None = None,
) -> Iterator[FrozenSite]:
    """Start a Chromium on the frozen pages of a run, a series, a HAR or a WACZ, within a block.

    `window` shows it to a person. `on_message` is told when it goes off the recording, and what
    was not checked.
    """
    try:
        socket.create_server(("127.0.0.1", port)).close()  # Chromium would take it on IPv6 instead.
    except (OSError, OverflowError) as error:
        raise BadInput(f"Port {port} cannot be used ({error}). Give another, or none.") from None
    with _open_pool(run, store) as (_, find_pool):
        pool = find_pool(None)
        archive = _to_archive(pool)
        if on_message:
            archive.gaps.on_leave = lambda reason: on_message(f"Off the recording: {reason}")
            archive.gaps.on_doubt = lambda what: on_message(f"Not checked: {what}")
        own = archive.own.pages
        listed = [url for urls in own.run.facts(LISTED_PAGES) for url in urls if archive.has(url)]
        visited = [it.request.target for it in list_documents(own) if it.request.method == "GET"]
        urls = list(dict.fromkeys(listed or visited))
        with _frozen_browser(archive, port, window) as (url, tab, wait_for):
            if urls:
                wait_for(tab.load(urls[0], 0))
            wait_for(tab.hand_over())
            yield FrozenSite(url, urls, archive)


def check_pages(run: Reference, *, store: Location = None) -> list[PageCheck]:
    """Open each page of a run or a series frozen, and compare it with what was recorded of it."""
    checks = []
    with _open_pool(run, store) as (runs, find_pool):
        for own in runs:
            pool = find_pool(own)
            archive = _to_archive(pool)
            with _frozen_browser(archive, 0, False) as (_, tab, wait_for):
                checks += wait_for(check_pages_in(tab, archive))
    return checks


@contextmanager
def _open_pool(
    reference: Reference, location: Location
) -> Iterator[tuple[Sequence[Run], Callable[[Run | None], list[RunPages]]]]:
    """The runs, and what gives the pool of one of them or else of the first."""
    store = store_of([reference], location)
    pools = PagePools(store, choose_options().ignore)
    with ExitStack() as stack:
        runs: Sequence[Run] = [reference] if isinstance(reference, Run) else []
        runs = runs or stack.enter_context(open_runs(store, reference_text(reference))).runs

        def find_pool(own: Run | None) -> list[RunPages]:
            own = own or runs[0]
            pool = pools.pool_of(own, runs)
            if any(pages.calls for pages in pool):
                return pool
            raise BadInput(
                f"{own.reference} has no pages. Record it with --pages, or import a HAR or a WACZ."
            )

        yield runs, find_pool


def _to_archive(pool: Sequence[RunPages]) -> PageArchive:
    return PageArchive(pool, b"", Scrubber(os.environ).scrub_entry)


def _seed_of(run: Run) -> int:
    seeds = [facts.get("seed") for facts in run.facts(CLOCK_TOPIC)]
    return next((seed for seed in seeds if isinstance(seed, int)), 0)


@contextmanager
def _frozen_browser(
    archive: PageArchive, port: int, window: bool
) -> Iterator[tuple[str, OwnTab, Callable[[Coroutine[Any, Any, Any]], Any]]]:
    """Its address, its tab, and a way to wait for a coroutine in the thread that serves it."""
    pages = FrozenPages(archive, _seed_of(archive.own.pages.run))
    with (
        launch_chromium(*NO_NETWORK_FLAGS, port=port, window=window) as url,
        _event_loop_thread() as loop,
    ):

        def wait_for(work: Coroutine[Any, Any, T]) -> T:
            return asyncio.run_coroutine_threadsafe(work, loop).result()

        wait_for(attach_own_browser(pages.attacher, url))
        yield url, wait_for(OwnTab.open(url)), wait_for
    if pages.failure:
        raise pages.failure


@contextmanager
def _event_loop_thread() -> Iterator[asyncio.AbstractEventLoop]:
    """The caller's own thread stays free, as Playwright's synchronous API needs it."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop, stop = runner.get_loop(), asyncio.Event()

    def run() -> None:
        with runner:
            runner.run(stop.wait())

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
