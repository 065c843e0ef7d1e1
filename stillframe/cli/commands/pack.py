import msgspec
import typer

from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.store import Store
from stillframe.cli.options import AsJson
from stillframe.cli.output import progress, say, show, show_json
from stillframe.cli.render.store import format_size


def command(as_json: AsJson = False) -> None:
    """Compress the store, and free what removed runs held. Safe while others use the store."""
    store = Store()
    packed = store.pack(progress)
    for path in packed.damaged:
        say(f"{path} is damaged, and was left as it is. `{suggest('verify')}` names its runs.")
    if as_json:
        show_json({"ok": not packed.damaged} | msgspec.structs.asdict(packed))
    else:
        show(
            f"Packed {store.path} from {format_size(packed.before)} to {format_size(packed.after)}."
        )
    raise typer.Exit(1 if packed.damaged else 0)
