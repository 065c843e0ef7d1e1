"""Replaying with a live model: on the recorded browser, or on frozen pages."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count

from stillframe import launchers
from stillframe._api.find import Reference, as_text
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.lookup import find_runs, is_series
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Location, Store
from stillframe._core.redact.credentials import Scrubber
from stillframe._core.replay.live.archive import Archive, Pages
from stillframe._core.replay.live.plan import Plan, plan_for
from stillframe._core.replay.live.running import LiveReplay, LiveReplaying
from stillframe._core.replay.preparing import agent_of, task_of
from stillframe.agent.errors import AgentError


def replay_live(
    run: Reference,
    *,
    live: Mapping[str, str | None] = {},
    from_step: int = 1,
    command: Sequence[str] = (),
    name: str | None = None,
    pages: bool = True,
    store: Location = None,
) -> list[LiveReplay]:
    """Run the agent of a run, or of each run of a series, with the taps in `live` live.

    `live` gives each a URL, with `#NAME` for another model's name. If it is empty, the recorded
    models are asked again. `name` is that of the new run or series. Without `pages`, the browser
    is the recording even where there are frozen pages.
    """
    return list(each_live(Store(store), as_text(run), live, from_step, command, name, pages=pages))


def each_live(
    store: Store,
    reference: str,
    live: Mapping[str, str | None],
    from_step: int,
    command: Sequence[str],
    name: str | None,
    *,
    pages: bool,
) -> Iterator[LiveReplay]:
    """As `replay_live`, one at a time. What is asked is checked for every run before the first."""
    runs = find_runs(store, reference)
    plans = [(plan_for(run, live, from_step), *agent_of(run, command)) for run in runs]
    many = is_series(reference, runs)
    first = runs[0].header
    name = name or _free_name(store, (many and first.series) or first.label)
    store.check_name(name)
    read: dict[str, Pages] = {}
    for plan, its_command, folder in plans:
        parent = plan.run.header
        header = Header(
            name=None if many else name,
            series=name if many else None,
            origin="live",
            parent=parent.id,
            command=tuple(its_command),
            folder=folder,
            patterns=parent.patterns,
        )
        pool = _pool(store, plan.run, runs) if pages else {}
        read |= {key: Pages(run) for key, run in pool.items() if key not in read}
        task = task_of(plan.run, its_command, folder)
        archive = _archive(plan, [read[key] for key in pool if read[key].taps], task)
        yield LiveReplaying(plan, archive, Scrubber(os.environ)).run(store, header, _chromium)


def _free_name(store: Store, label: str) -> str:
    stem = f"{label.replace('/', '-')}-live"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not store.is_taken(name))


def _pool(store: Store, run: Run, others: Sequence[Run]) -> dict[str, Run]:
    """The runs whose pages count, by id: this one, its series, and the same for its parent."""
    header = run.header
    pool = [run, *others]
    if header.series and store.lookup(header.id):
        pool += store.lookup(header.series)
    for parent in store.lookup(header.parent) if header.parent else ():
        pool += _pool(store, parent, ()).values()
    return {each.header.id: each for each in pool}


def _archive(plan: Plan, pool: Sequence[Pages], task: bytes) -> Archive | None:
    archive = Archive(pool, task) if pool else None
    if not archive or archive.taps & plan.others.keys():  # The user brings a browser.
        return None
    url, label = plan.path.found_open or "", plan.run.header.label
    if url.startswith("http") and not archive.has(url):
        raise BadInput(
            f"{label} began on {url}, which was open before the recording and is not among its "
            "pages. Record it with an agent that navigates there, or use the recorded browser: "
            f"stillframe replay {shlex.quote(label)} --no-pages --live …"
        )
    return archive


@contextmanager
def _chromium(*flags: str) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(launchers.chromium(*flags))
        except AgentError as error:
            raise BadInput(f"{error}\nOr use the recorded browser, with --no-pages.") from None
        yield url
