"""The demo: the reference agent on the practice bookshop.

`python -m stillframe.demo` records the run that ships in the package anew.
"""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from stillframe._api.run_command import record_run
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.run import Header, Run
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.single_file import SingleFileRun, write_single_file
from stillframe._core.recorder.taps.config import named_tap
from stillframe.experiments.runner import AGENT_COMMAND, start_services
from stillframe.experiments.sites import CHECKS, TASK, serve_bookshop

SHIPPED_RUN_PATH = Path(__file__).with_name("agent") / "demo.frames"


def agent_command(task: str, start_url: str) -> tuple[str, ...]:
    return *AGENT_COMMAND, task, "--start", start_url


def find_start_url(run: Run) -> str:
    for event in run.events():
        if isinstance(event, Effect) and event.action == "navigate":
            return event.value or ""
    return ""


def record_live(store: Store, model: str | None = None) -> StoredRun:
    """Record the task on a real model and browser. `model` is a URL or a GGUF file."""
    with start_services(model) as services, serve_bookshop() as site:
        taps = named_tap("OPENAI_BASE_URL", services.model_url, {}), *services.browser_taps
        command = agent_command(TASK, site)
        header = Header(series="live-demo", command=command, taps=taps, patterns=CHECKS)
        return record_run(store, header)[0]


def copy_to_store(run: Run, store: Store) -> StoredRun | None:
    """Put the shipped run into a store as `demo`, to try other commands on. None if it cannot."""
    command = agent_command(TASK, find_start_url(run))
    header = replace(run.header, name="demo", series=None, origin="record", command=command)
    try:
        if existing := store.lookup("demo"):  # It may be the user's own run of that name.
            return existing[0] if existing[0].header.started == header.started else None
        *entries, end = run.entries()
        assert isinstance(end, Exit)
        with store.begin(header) as writer:
            writer.append(*entries)
            return writer.finish(end)
    except (StillframeError, OSError):  # The demo works in a read-only folder too.
        logger.debug("Could not copy the demo's run into the store", exc_info=True)
        return None


def load_shipped_run() -> Run:
    return SingleFileRun(SHIPPED_RUN_PATH, name="demo")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_single_file(record_live(Store(folder)), SHIPPED_RUN_PATH)
