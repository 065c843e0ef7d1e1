"""A text search through one run, and the steps that it has matched so far."""

import re
from collections.abc import Callable

from stillframe._core.evidence.run import Run
from stillframe._core.evidence.search import Match, search
from stillframe.tui.background import BackgroundJob
from stillframe.tui.markers import MarkerTexts
from stillframe.tui.progress_run import ProgressRun

_SOURCE_NAMES = {"raw": "the traffic (e shows it)", "stdout": "stdout", "stderr": "stderr"}


class StepSearch:
    """Letter case counts only if the query has a capital. An empty query matches nothing."""

    def __init__(self, query: str = "") -> None:
        self.query = query
        flags = re.IGNORECASE if query == query.lower() else re.NOFLAG
        self.pattern = re.compile(re.escape(query), flags) if query else None
        self.matches: MarkerTexts = {}
        self.matched_prompts: set[int] = set()
        """The steps whose first match is in the prompt."""
        self.has_match_ahead = False
        """Whether a match has been added at or after the step that was current at the time."""

    def scan(self, job: BackgroundJob, run: Run, on_match: Callable[[Match], None]) -> None:
        """Search the run, and call `on_match` on the UI thread with each step's first match."""
        if self.pattern is None:
            return
        matched_steps = set()
        for match in search(ProgressRun(run, job.checkpoint), self.pattern):
            if match.step not in matched_steps:
                matched_steps.add(match.step)
                job.call_on_ui_thread(on_match, match)

    def add_match(self, match: Match, current_step: int) -> bool:
        """Keep a match, and return whether it is the first one ahead, which is worth a jump."""
        source = _SOURCE_NAMES.get(match.kind, f"the {match.kind}")
        self.matches[match.step] = f"In {source}: {match.text}"
        if match.kind == "prompt":
            self.matched_prompts.add(match.step)
        if self.has_match_ahead or match.step < current_step:
            return False
        self.has_match_ahead = True
        return True
