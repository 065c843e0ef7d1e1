"""`view --web`: writes the report to a private file, and opens that in a browser."""

import os
import sys
import tempfile
import webbrowser
from pathlib import Path

from stillframe._api.report import Against, html
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.store import Store
from stillframe.cli.output import say, show
from stillframe.tui.target import ViewTarget


def open_report(
    store: Store, target: ViewTarget, step: int | None, other: ViewTarget | None
) -> None:
    runs = list(store.runs()) if target.runs is None else target.runs
    if not runs:
        raise BadInput(f"There is no run in {store.path}. `{suggest('demo')}` adds an example.")
    against = Against(other.runs, (target.name, other.name)) if other and other.runs else None
    # The file outlives this command, as the browser reads it later. Only its owner can read it.
    descriptor, name = tempfile.mkstemp(prefix="stillframe-", suffix=".html")
    path = Path(name)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.writelines(html(runs, store, step=step, against=against))
    except BaseException:
        path.unlink()
        raise
    show(str(path))
    sys.stdout.flush()
    is_open = _has_desktop() and webbrowser.open(path.as_uri())
    state = "Opened it in your browser." if is_open else "No browser was found, so open that file."
    say(f"{state} It is not redacted: delete it when you are done.")


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser, which cannot show the report."""
    names = "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"
    return sys.platform == "darwin" or any(map(os.environ.get, names))
