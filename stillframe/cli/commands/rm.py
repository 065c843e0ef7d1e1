from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson, RunNames
from stillframe.cli.output import say, show, show_json
from stillframe.cli.render.json_fields import run_fields

_MAX_NAMED = 10


def command(
    references: RunNames,
    as_json: AsJson = False,
) -> None:
    """Delete runs from the store, with all their data that no other run uses."""
    store = Store()
    runs = {run.header.id: run for reference in references for run in store.find(reference)}
    if obstacle := store.remove(*runs.values()):
        say(f"Some of their data is still on disk, until you run `{suggest('pack')}`. {obstacle}")
    if as_json:
        show_json({"runs": map(run_fields, runs.values()), "freed": not obstacle})
    elif len(runs) > _MAX_NAMED:
        show(f"Removed {count(len(runs), 'run')}.")
    else:
        show(f"Removed {', '.join(run.header.label for run in runs.values())}.")
