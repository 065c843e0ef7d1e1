"""`stillframe serve`: a browser on a run's frozen site."""

import signal
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import say, say_json, show


def command(
    reference: RunName,
    port: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=65535, help="Its DevTools port. Default: a free one."),
    ] = 0,
    window: Annotated[
        bool, typer.Option("--window", help="Show the browser, for a person to use.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Start a Chromium on a run's saved pages, and print its DevTools address. Ctrl-C stops it."""
    from stillframe._api.frozen_site import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        serve(reference, port=port, window=window, on_message=say) as site,
        suppress(KeyboardInterrupt),
    ):
        first = f", on {one_line(site.pages[0], 200)}" if site.pages else ""
        say(f"A frozen browser is running{first}. Connect to it over CDP. Ctrl-C stops it.")
        show(jsontext.dumps({"url": site.url, "pages": site.pages}) if as_json else site.url)
        sys.stdout.flush()
        while site.is_running:
            time.sleep(0.2)
    if site.missing:
        requests = count(len(site.missing), "other request")
        say(f"The saved pages could not answer {requests}, first {one_line(site.missing[0])}")
    if as_json:
        say_json({"left": site.left, "missing": site.missing, "unchecked": site.unchecked})
