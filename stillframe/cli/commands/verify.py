from typing import Annotated

import msgspec
import typer

from stillframe.cli.options import AsJson, ClusterAddress
from stillframe.cli.output import show, show_json


def command(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN | DIR]",
            help="A run, a bundle, or a folder that has a SHA256SUMS. Default: the whole store.",
        ),
    ] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROOT", help="The hash that the author announced. Give one for each series."
        ),
    ] = None,
    signer: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="Demand a signature: a file of public keys or allowed signers, or SHA256:…",
        ),
    ] = None,
    timestamp_cert: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Demand a timestamp, and check it offline with its authority's root certificate.",
        ),
    ] = None,
    cluster: ClusterAddress = None,
    as_json: AsJson = False,
) -> None:
    """Check that a bundle or a stored run is unchanged, and say what that proves.

    Exits 1 if it is damaged or was edited.
    """
    from stillframe._api.publish import verify

    verification = verify(
        reference,
        expect=expect or (),
        signer=signer,
        timestamp_cert=timestamp_cert,
        cluster=cluster,
        progress=True,
    )
    if as_json:
        show_json(msgspec.structs.asdict(verification))
    else:
        for problem in verification.problems:
            step = f", step {problem.step}" if problem.step else ""
            location = f"{problem.run or 'the store'}{step}: " if verification.of == "store" else ""
            show(location + problem.message)
        for note in verification.notes:
            show(note)
    raise typer.Exit(0 if verification.ok else 1)
