from typing import Annotated

import typer

from stillframe.cli.options import AsJson
from stillframe.cli.render.store import show_copied


def command(
    source: Annotated[
        str, typer.Argument(metavar="STORE", help="A folder, or a URL such as s3://bucket/runs.")
    ],
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: all of its runs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Copy runs from another store. Only what is missing is fetched, and all of it is verified."""
    from stillframe._api.transfer import pull

    copied = pull(source, *runs or (), progress=True)
    show_copied(copied, "Pulled", as_json)
