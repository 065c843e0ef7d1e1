"""`publish --review` and `--hide-listed`: the list of what a bundle would still show."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import find_own_command, suggest
from stillframe._core.evidence.base.text import count, printable_line
from stillframe.cli.options import option
from stillframe.cli.output import say, show, show_json

if TYPE_CHECKING:
    from stillframe._api.publish import Draft
    from stillframe._core.redact.policy import Policy
    from stillframe._core.redact.review.listing import ReviewRow

AsksReview = Annotated[
    bool,
    typer.Option(
        "--review",
        help="List the values that would still be shown and may be private. Publishes nothing.",
    ),
]
AllRows = Annotated[bool, typer.Option("--all", help="With --review: a row for every value.")]
ListedIds = Annotated[
    list[str] | None, option("ID,...", "Hide these values of --review everywhere.")
]


def apply_listed_ids(draft: "Draft", arguments: list[str]) -> "Policy":
    """Add to the draft's policy the values that have these ids in its review."""
    wanted = {id for argument in arguments for id in argument.lower().replace(",", " ").split()}
    # Hiding one value can bring another onto the list, which a later review then showed.
    while wanted:
        listed = {it.id: it.value for row in draft.review(None).rows for it in row.values}
        if wanted.isdisjoint(listed):
            raise BadInput(
                f"No value that is still shown has the id {', '.join(sorted(wanted))}. It may be "
                "hidden already. Take it out of --hide-listed, and see the ids with --review."
            )
        policy = draft.policy
        for id in sorted(wanted.intersection(listed)):
            policy = policy.hiding(listed[id])
        draft.policy = policy
        wanted.difference_update(listed)
    return draft.policy


def show_review(draft: "Draft", shows_all: bool, as_json: bool) -> None:
    review = draft.review(None) if shows_all else draft.review()
    if as_json:
        profile = draft.profile and str(draft.profile)
        show_json({"root": draft.root, "profile": profile} | asdict(review))
        return
    if not review.rows:
        show("Nothing doubtful was found in what is still shown. That is a guess: read the bundle.")
        return
    show("Still shown, the most doubtful first. Each value is between « and », after its id.\n")
    for number, row in enumerate(review.rows, 1):
        show(f"{number:2}. {_format_row(row)}")
    show()
    if review.rows_left_off:
        left = count(review.rows_left_off, "more row"), count(review.values_left_off, "value")
        show(f"Left off: {', with '.join(left)}.")
    if review.rows_left_off or any(len(row.values) > 1 for row in review.rows):
        show("To see every value, each with its own place and context:")
        show(f"  {_repeat_command('--review', '--all')}")
    ids = ",".join(row.values[0].id for row in review.rows[:2])
    show("To hide values everywhere, give their ids. To publish, change --review to --out DIR:")
    show(f"  {_repeat_command('--hide-listed', ids, '--review')}")
    if not draft.profile:
        profile = suggest("profile", store=False)
        say(f"To have your own names, addresses and numbers hidden, run: {profile}")
    say("Nothing was published. This list may show secrets, so keep it private.")


def _format_row(row: "ReviewRow") -> str:
    first, *others = row.values
    context = first.context.replace(first.value, f"«{first.value}»", 1)
    more = "".join(f" · {it.id} «{it.value}»" for it in others)
    return f"{row.why} ({first.where}): " + printable_line(f"{first.id} {context}{more}")


def _repeat_command(*options: str) -> str:
    """This command with its runs and choices, and `options` for what it was asked to do."""
    arguments = sys.argv[1:]
    kept = [
        argument
        for before, argument in zip(["", *arguments], arguments, strict=False)
        if before != "--out" and argument.partition("=")[0] not in ("--review", "--all", "--out")
    ]
    end = kept.index("--") if "--" in kept else len(kept)
    return shlex.join([*find_own_command(), *kept[:end], *options, *kept[end:]])
