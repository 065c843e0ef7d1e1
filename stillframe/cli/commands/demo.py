"""`stillframe demo`."""

import signal
from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.events import Effect, Response
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe.cli.output import show
from stillframe.display import run_line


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
    from stillframe._api.run_command import replay_command
    from stillframe._core.replay.divergence import format_divergences
    from stillframe.experiments.sites import CHANGED_TASK, TASK

    if model and not live:
        raise BadInput("The shipped recording needs no model. Add --live to record with yours.")
    store = Store()
    run: Run
    stored: Run | None
    if live:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _print_heading(f"Recording, on a real browser and model:\n   {TASK}")
        run = stored = demo.record_live(store, model)
        show(f"\nRecorded {run_line(run)} The site, the browser and the model are stopped again.")
        if not run.summary.passed:
            show(f"The task was not done. See why with: {suggest('show', run.reference)}")
            raise typer.Exit(1)
    else:
        run = demo.load_shipped_run()
        stored = demo.copy_to_store(run, store)
    _show_recording(run)
    start_url = demo.find_start_url(run)

    _print_heading(f"1. The agent's code runs again, with no model and no browser:\n   {TASK}")
    same = replay_command(run, demo.agent_command(TASK, start_url))
    did = "did just what was recorded" if same.as_recorded else "made the recorded requests"
    verdict = f"It {did}: {same.requests} requests in {same.seconds:.2f} s."
    show("\n" + ("\n".join(format_divergences(same.divergences)) or verdict))

    _print_heading(
        f"2. Now its task is changed, so the recording cannot answer it:\n   {CHANGED_TASK}"
    )
    changed = replay_command(run, demo.agent_command(CHANGED_TASK, start_url))
    show(
        "\n" + ("\n".join(format_divergences(changed.divergences)) or "The change was not caught.")
    )

    if stored:
        show(f"\nThe run is in {store.path}. Look at it:  {suggest('show', stored.reference)}")
    raise typer.Exit(0 if same.ok and not changed.ok else 1)


def _show_recording(run: Run) -> None:
    """Print which model and browser the run was made with, and what happened at each step."""
    services = sorted(
        " on ".join(filter(None, (service.model, service.version)))
        for service in run.provenance().services.values()
    )
    show(f"The recording was made with {' and '.join(filter(None, services))}:")
    for event in run.events():
        if isinstance(event, Response) or (isinstance(event, Effect) and event.element):
            show(f"  step {event.step}  {event.kind:8}  {headline(event)}")


def _print_heading(text: str) -> None:
    print(f"\n{text}\n", flush=True)
