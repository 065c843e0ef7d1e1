"""Verifies each bundle that the viewer shows, once and in the background."""

import threading
from functools import partial
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.check import Problem
from stillframe._core.evidence.verify import Verification, verify_target
from stillframe.tui import styles
from stillframe.tui.background import notify_error, run_in_background
from stillframe.tui.styles import StyledText


class BundleVerifier:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._results: dict[Path, Verification] = {}
        self._started: set[Path] = set()
        self._lock = threading.Lock()

    def verify(self, bundle: Path) -> Verification:
        """Verify a bundle, or return the earlier result. It can be slow, so call it from a job."""
        with self._lock:
            if bundle not in self._results:
                try:
                    result = verify_target(self._store, str(bundle.absolute()))
                except (StillframeError, OSError) as error:
                    problems = [Problem(None, None, str(error))]
                    result = Verification(ok=False, of="bundle", problems=problems)
                self._results[bundle] = result
            return self._results[bundle]

    def request_badge(self, bundle: Path, app: App[Any]) -> StyledText:
        """Return the title bar's badge for a bundle. The first request starts verifying it."""
        result = self._results.get(bundle)
        if result is None:
            if bundle not in self._started:
                self._start(bundle, app)
            return "verifying…", styles.FAINT
        if result.ok:
            return "✓ bundle verifies", styles.GOOD
        return " DOES NOT VERIFY: i says why ", styles.ALARM

    def _start(self, bundle: Path, app: App[Any]) -> None:
        self._started.add(bundle)
        run_in_background(
            app.screen_stack[0],  # The bottom screen outlives all the others.
            f"verify {bundle}",
            lambda _: self.verify(bundle),
            # A screen redraws its title when it is resumed.
            on_done=lambda _: app.screen.post_message(events.ScreenResume()),
            on_error=partial(notify_error, app),
        )
