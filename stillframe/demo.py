"""The demo: the reference agent on the practice bookshop.

`python -m stillframe.demo` records the run that ships in the package anew.
"""

import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from stillframe._api.record import record_command
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.single_file import SingleFileRun, write_single
from stillframe._core.recorder.taps import named_tap
from stillframe.agent.practice import CHECKS, TASK, practice_site
from stillframe.experiments.running import AGENT, lab

SHIPPED = Path(__file__).with_name("agent") / "demo.frames"


def agent_command(task: str, site: str) -> tuple[str, ...]:
    return *AGENT, task, "--start", site


def site_of(run: Run) -> str:
    effects = (event for event in run.events() if isinstance(event, Effect))
    return next((e.value or "" for e in effects if e.action == "navigate"), "")


def record_live(store: Store, model: str | None = None) -> StoredRun:
    """Start the real parts, record the task, and stop them. `model` is a URL or a GGUF file."""
    with lab(model) as parts, practice_site() as site:
        taps = named_tap("OPENAI_BASE_URL", parts.model, {}), *parts.browsers
        command = agent_command(TASK, site)
        header = Header(series="live-demo", command=command, taps=taps, patterns=CHECKS)
        return record_command(store, header)[0]


def keep(run: Run, store: Store) -> StoredRun | None:
    """Put the shipped run into a store as `demo`, to try other commands on. None if it cannot."""
    command = agent_command(TASK, site_of(run))
    header = replace(run.header, name="demo", series=None, origin="record", command=command)
    with suppress(StillframeError, OSError):
        for kept in store.lookup("demo"):
            return kept if kept.header.started == header.started else None
        *entries, end = run.entries()
        assert isinstance(end, Exit)
        with store.begin(header) as writer:
            writer.append(*entries)
            return writer.finish(end)
    return None


def shipped() -> Run:
    run = SingleFileRun(SHIPPED)
    run.header = replace(run.header, name="demo", series=None)
    return run


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_single(record_live(Store(folder)), SHIPPED)
