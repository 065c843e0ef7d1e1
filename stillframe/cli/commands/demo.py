import signal
from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.events import Effect, Response
from stillframe._core.evidence.datamodel.provenance import provenance_of
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe.cli.output import show
from stillframe.cli.render.format import run_line


def command(
    live: Annotated[
        bool, typer.Option("--live", help="Make a fresh recording, on Chromium and llama.cpp.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="URL|FILE", help="With --live: your model server or GGUF file."),
    ] = None,
) -> None:
    """Replay a real recording with no model and no browser, then see a change being caught."""
    from stillframe import demo
    from stillframe._api.record import describe, replay_command
    from stillframe.agent.practice import CHANGED_TASK, TASK

    if model and not live:
        raise BadInput("The shipped recording needs no model. Add --live to record with yours.")
    store = Store()
    run: Run
    kept: Run | None
    if live:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _heading(f"Recording, on a real browser and model:\n   {TASK}")
        run = kept = demo.record_live(store, model)
        show(f"\nRecorded {run_line(run)} The site, the browser and the model are stopped again.")
        if not run.summary.passed:
            show(f"The task was not done. See why with: stillframe show {run.header.label}")
            raise typer.Exit(1)
    else:
        run = demo.shipped()
        kept = demo.keep(run, store)
    services = provenance_of(run).services.values()
    parts = sorted(" on ".join(filter(None, (s.model, s.version))) for s in services)
    show(f"The recording was made with {' and '.join(filter(None, parts))}:")

    for event in run.events():
        if isinstance(event, Response) or (isinstance(event, Effect) and event.element):
            show(f"  step {event.step}  {event.kind:8}  {headline(event)}")

    _heading(f"1. The agent's code runs again, with no model and no browser:\n   {TASK}")
    same = replay_command(run, demo.agent_command(TASK, demo.site_of(run)))
    verdict = f"It did just what was recorded: {same.requests} requests in {same.seconds:.2f} s."
    show("\n" + ("\n".join(describe(same.divergences)) or verdict))

    _heading(f"2. Now its task is changed, so the recording cannot answer it:\n   {CHANGED_TASK}")
    changed = replay_command(run, demo.agent_command(CHANGED_TASK, demo.site_of(run)))
    show("\n" + ("\n".join(describe(changed.divergences)) or "The change was not caught."))

    if kept:
        show(f"\nThe run is in {store.path}. Look at it:  stillframe show {kept.header.label}")
    raise typer.Exit(not same.ok or changed.ok)


def _heading(text: str) -> None:
    print(f"\n{text}\n", flush=True)
