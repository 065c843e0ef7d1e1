"""Records the demo's task anew with stills, for the pictures in the manual."""

from pathlib import Path

from stillframe._api.run_command import record_run
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe._core.recorder.taps.config import named_tap
from stillframe.demo import agent_command
from stillframe.experiments.runner import start_services
from stillframe.experiments.sites import CHECKS, TASK, serve_bookshop


def record_books(folder: Path) -> None:
    with start_services(None) as services, serve_bookshop() as site:
        taps = named_tap("OPENAI_BASE_URL", services.model_url, {}), *services.browser_taps
        header = Header(name="books", command=agent_command(TASK, site), taps=taps, patterns=CHECKS)
        record_run(Store(folder), header, stills=True, attempt=Attempt(task=TASK))
