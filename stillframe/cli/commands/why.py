"""The `why` command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli import model_options
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import show, show_json

if TYPE_CHECKING:
    from stillframe._core.replay.retest.why import Why


def command(
    run: RunName,
    step: Annotated[
        int, typer.Option("--step", min=1, metavar="STEP", help="The step to explain.")
    ],
    model: Annotated[str, typer.Option(metavar="URL[#NAME]", help="The model to ask.")],
    repeat: Annotated[
        int,
        typer.Option(
            min=1, metavar="K", help="Drop a part only if the model still decides the same K times."
        ),
    ] = 3,
    max_calls: Annotated[
        int, typer.Option(min=1, metavar="N", help="Stop after this many calls.")
    ] = 300,
    dialects: model_options.Dialects = None,
    keys: model_options.KeyVariables = None,
    no_images: model_options.NoImages = False,
    timeout: model_options.Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Find the smallest part of a step's prompt that a model's decision depends on."""
    from stillframe._api.retest import why

    [endpoint] = model_options.parse_endpoints([model], dialects, keys)
    result = why(
        run,
        step=step,
        model=endpoint,
        repeat=repeat,
        max_calls=max_calls,
        images=not no_images,
        timeout=timeout,
        progress=True,
    )
    if as_json:
        show_json(result)
    else:
        show("\n".join(_format_lines(result)))


def _format_lines(result: "Why") -> Iterator[str]:
    comparison = "as recorded" if result.agrees else f"recorded: {one_line(result.recorded)}"
    yield f"The model decides: {one_line(result.decision)} ({comparison})"
    if result.noise is not None:
        yield f"To the same prompt it also answers: {one_line(result.noise)}"
        yield (
            "Its answer varies by chance, so no part of the prompt can be named as the "
            "cause. Try a step that was recorded at temperature 0."
        )
        return
    yield f"It needs {len(result.needed)} of the prompt's {count(result.parts, 'part')}."
    for part in result.needed:
        yield f"  {part.kind:11}  {one_line(part.text, 200)}"
        if part.without is not None:
            yield f"  {'':11}    without it: {one_line(part.without) or 'no answer'}"
    yield f"With no more than that, it decided so in {result.held} of {result.repeat} fresh tries."
    if not result.smallest:
        yield "Fewer parts may do: errors or --max-calls left some untried."
    yield f"{count(result.calls, 'call')}, {count(result.errors, 'error')}."
