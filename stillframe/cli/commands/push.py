from typing import Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest_help
from stillframe.cli.options import AsJson
from stillframe.cli.output import say
from stillframe.cli.render.store import show_copied


def command(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN... STORE",
            help="Runs or series, then a folder or a URL such as s3://bucket/runs.",
        ),
    ],
    everything: Annotated[bool, typer.Option("--all", "-a", help="Push every run.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy runs to another store, unredacted. Only what it lacks is sent."""
    from stillframe._api.transfer import push

    *runs, target = arguments
    if bool(runs) == everything:
        raise BadInput(
            "Name the runs to copy or give --all, but not both. The other store comes last."
        )
    say(
        "A store is unredacted: whoever can read it sees every page, prompt and typed password. "
        f"To share runs safely, see `{suggest_help('publish')}`."
    )
    show_copied(push(*runs, to=target, all=everything, progress=True), "Pushed", as_json)
