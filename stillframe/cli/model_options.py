"""What `retest` and `why` share: the options that name a model."""

from typing import TYPE_CHECKING, Annotated

import typer

from stillframe._core.evidence.base.errors import BadInput

if TYPE_CHECKING:
    from stillframe._core.replay.retest.endpoint import Endpoint

_WHICH = "With several models, say whose: MODEL is its NAME, its URL or its place from 1."
Dialects = Annotated[
    list[str] | None,
    typer.Option(
        "--dialect",
        metavar="[MODEL=]DIALECT",
        help="What the server speaks, such as anthropic or ollama. Default: OpenAI chat.",
    ),
]
KeyVariables = Annotated[
    list[str] | None,
    typer.Option(
        "--key-env", metavar="[MODEL=]VARIABLE", help=f"The variable with an API key. {_WHICH}"
    ),
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for an answer.")]


def endpoints(
    models: list[str], dialects: list[str] | None, keys: list[str] | None
) -> "list[Endpoint]":
    from stillframe._core.replay.retest.endpoint import endpoint

    if len(models) > 1 and any("=" not in key for key in keys or ()):
        raise BadInput(f"A key goes to one model only. {_WHICH} Write --key-env 2=VARIABLE.")
    spoken, named = _by_model(models, dialects, "--dialect"), _by_model(models, keys, "--key-env")
    return [
        endpoint(model, dialect=spoken.get(at), key_env=named.get(at))
        for at, model in enumerate(models)
    ]


def _by_model(models: list[str], given: list[str] | None, option: str) -> dict[int, str]:
    found: dict[int, str] = {}
    for which, _, value in sorted(each.rpartition("=") for each in given or ()):
        places = [
            at
            for at, model in enumerate(models)
            if which in ("", str(at + 1), model, *model.split("#", 1))
        ]
        if not places or (which and len({models[at].partition("#")[0] for at in places}) > 1):
            raise BadInput(f"{option} does not name exactly one of the models. {_WHICH}")
        found |= dict.fromkeys(places, value)
    return found
