from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli import model_options
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import show, show_json

if TYPE_CHECKING:
    from stillframe._core.replay.why import Why


def command(
    run: RunName,
    step: Annotated[
        int, typer.Option("--step", min=1, metavar="STEP", help="The step to explain.")
    ],
    model: Annotated[str, typer.Option(metavar="URL[#NAME]", help="The model to ask.")],
    repeat: Annotated[
        int, typer.Option(min=1, metavar="K", help="What is left must give the decision K times.")
    ] = 3,
    max_calls: Annotated[
        int, typer.Option(min=1, metavar="N", help="Stop after this many calls.")
    ] = 300,
    dialects: model_options.Dialects = None,
    keys: model_options.KeyVariables = None,
    timeout: model_options.Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Find the smallest part of a step's prompt that a model's decision depends on."""
    from stillframe._api.retest import why

    [asked] = model_options.endpoints([model], dialects, keys)
    found = why(
        run,
        step=step,
        model=asked,
        repeat=repeat,
        max_calls=max_calls,
        timeout=timeout,
        progress=True,
    )
    if as_json:
        show_json(found)
    else:
        show("\n".join(_lines(found)))


def _lines(found: "Why") -> Iterator[str]:
    then = "as recorded" if found.agrees else f"recorded: {one_line(found.recorded)}"
    yield f"The model decides: {one_line(found.decision)} ({then})"
    if found.noise is not None:
        yield f"To the same prompt it also answers: {one_line(found.noise)}"
        yield "That is noise, so no part can be held to account. Try a step at temperature 0."
        return
    yield f"It needs {len(found.needed)} of the prompt's {count(found.parts, 'part')}."
    for each in found.needed:
        yield f"  {each.kind:11}  {one_line(each.text, 200)}"
        if each.without is not None:
            yield f"  {'':11}    without it: {one_line(each.without) or 'no answer'}"
    yield f"With no more than that, it decided so in {found.held} of {found.repeat} fresh tries."
    if not found.smallest:
        yield "Fewer parts may do: errors or --max-calls left some untried."
    yield f"{count(found.calls, 'call')}, {count(found.errors, 'error')}."
