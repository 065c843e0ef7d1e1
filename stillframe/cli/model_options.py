"""The options that name a model, which `retest` and `why` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput

if TYPE_CHECKING:
    from stillframe._core.replay.retest.endpoint import Endpoint

_WHICH_MODEL = "With several models, say whose: MODEL is its NAME, its URL or its place from 1."
Dialects = Annotated[
    list[str] | None,
    typer.Option(
        "--dialect",
        metavar="[MODEL=]DIALECT",
        help="The server's API, such as anthropic or ollama. Default: OpenAI chat.",
    ),
]
KeyVariables = Annotated[
    list[str] | None,
    typer.Option(
        "--key-env",
        metavar="[MODEL=]VARIABLE",
        help=f"The environment variable that holds the API key. {_WHICH_MODEL}",
    ),
]
NoImages = Annotated[
    bool, typer.Option("--no-images", help="Leave the images out, as for a text-only model.")
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for an answer.")]


def parse_endpoints(
    models: list[str], dialects: list[str] | None, keys: list[str] | None
) -> "list[Endpoint]":
    """An endpoint for each --model, with the --dialect and --key-env that are meant for it."""
    from stillframe._core.replay.retest.endpoint import endpoint

    if len(models) > 1 and any("=" not in key for key in keys or ()):
        raise BadInput(f"A key goes to one model only. {_WHICH_MODEL} Write --key-env 2=VARIABLE.")
    dialect_by_index = _assign_to_models(models, dialects, "--dialect")
    key_by_index = _assign_to_models(models, keys, "--key-env")
    return [
        endpoint(model, dialect=dialect_by_index.get(index), key_env=key_by_index.get(index))
        for index, model in enumerate(models)
    ]


def split_judge(
    url: str | None, dialects: list[str] | None, keys: list[str] | None
) -> "tuple[Endpoint | None, list[str] | None, list[str] | None]":
    """The endpoint of --judge, and the --dialect and --key-env values that are not for it."""
    if not url:
        return None, dialects, keys
    own, others = [], []
    for values in dialects or [], keys or []:
        own.append([it.removeprefix("judge=") for it in values if it.startswith("judge=")])
        others.append([it for it in values if not it.startswith("judge=")])
    [judge] = parse_endpoints([url], *own)
    return judge, others[0], others[1]


def _assign_to_models(models: list[str], values: list[str] | None, option: str) -> dict[int, str]:
    """Read the [MODEL=]VALUE of an option into a value for each index of a model."""
    by_index: dict[int, str] = {}
    # Sorting puts a value for all models first, so that one for a named model overrides it.
    for selector, _, value in sorted(text.rpartition("=") for text in values or ()):
        indexes = [
            index
            for index, model in enumerate(models)
            if selector in ("", str(index + 1), model, *model.split("#", 1))
        ]
        urls = {models[index].partition("#")[0] for index in indexes}
        if not indexes or (selector and len(urls) > 1):
            raise BadInput(f"{option} does not name exactly one of the models. {_WHICH_MODEL}")
        by_index |= dict.fromkeys(indexes, value)
    return by_index
