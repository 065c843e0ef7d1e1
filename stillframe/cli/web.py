"""`view --web`: writes the report to a private file, and opens that in a browser."""

import sys

from stillframe._api.report import Against, html
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.store import Store
from stillframe.browser_files import open_in_browser, write_private_file
from stillframe.cli.output import say, show
from stillframe.tui.target import ViewTarget


def open_report(
    store: Store, target: ViewTarget, step: int | None, other: ViewTarget | None
) -> None:
    runs = list(store.runs()) if target.runs is None else target.runs
    if not runs:
        raise BadInput(f"There is no run in {store.path}. `{suggest('demo')}` adds an example.")
    against = Against(other.runs, (target.name, other.name)) if other and other.runs else None
    pieces = html(runs, store, step=step, against=against)
    path = write_private_file(map(str.encode, pieces), ".html")
    show(str(path))
    sys.stdout.flush()
    is_open = open_in_browser(path)
    state = "Opened it in your browser." if is_open else "No browser was found, so open that file."
    say(f"{state} It is not redacted: delete it when you are done.")
