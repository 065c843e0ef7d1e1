"""The `publish` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict, replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.options import AsJson, NoProfile, ProfileFile, RunNames, option
from stillframe.cli.output import progress, say, show, show_json, show_table
from stillframe.cli.review import AllRows, AsksReview, ListedIds, apply_listed_ids, show_review

if TYPE_CHECKING:
    from stillframe._core.redact.apply.picture_choices import PictureOutcome
    from stillframe._core.redact.policy import Policy
    from stillframe._core.redact.publish import Bundle
    from stillframe._core.redact.redaction import Hidden

Repeatable = list[str] | None


def command(
    references: RunNames,
    out: Annotated[Path | None, option("DIR", "A new or empty folder for the bundle.")] = None,
    hide: Annotated[
        Repeatable, option("VALUE", "Hide this too. `-` reads values from stdin.")
    ] = None,
    hide_from: Annotated[Repeatable, option("FILE", "Hide each line of a file, or of `-`.")] = None,
    keep: Annotated[
        Repeatable, option("VALUE", "Do not hide this value, field or picture.")
    ] = None,
    binary: Annotated[
        bool,
        typer.Option(
            "--binary",
            help="Publish pictures and files as they were recorded, with nothing covered.",
        ),
    ] = False,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Publish screenshots, with hidden text covered.")
    ] = False,
    cover: Annotated[
        Repeatable, option("LABEL:X,Y,W,H", "Cover this region of a picture too.")
    ] = None,
    gitleaks: Annotated[
        Repeatable, option("FILE", "Apply the rules of this gitleaks file too.")
    ] = None,
    traffic: Annotated[
        bool, typer.Option("--traffic", help="Keep the traffic that no step shows.")
    ] = False,
    names: Annotated[bool, typer.Option("--names", help="Hide people's names too.")] = False,
    runs: Annotated[str | None, option("A:B", "Publish only runs A to B of a series.")] = None,
    steps: Annotated[str | None, option("A:B", "Publish only steps A to B.")] = None,
    seconds: Annotated[
        str | None, option("A:B", "Publish only seconds A to B of each run.")
    ] = None,
    kinds: Annotated[
        str | None,
        option("KIND,...", "Publish only these kinds of record. Raw traffic is the kind `entry`."),
    ] = None,
    root: Annotated[
        str | None,
        option("ROOT", "Publish the series as it was when `seal` printed this hash.", "--root"),
    ] = None,
    policy_file: Annotated[
        Path | None, option("FILE", "Read what to hide and keep from this TOML file.", "--policy")
    ] = None,
    sign: Annotated[Path | None, option("KEY", "Sign with this private SSH key.")] = None,
    html: Annotated[bool, typer.Option("--html", help="Add report.html to the bundle.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be hidden.")] = False,
    review: AsksReview = False,
    all: AllRows = False,
    hide_listed: ListedIds = None,
    profile: ProfileFile = None,
    no_profile: NoProfile = False,
    as_json: AsJson = False,
) -> None:
    """Write a redacted bundle that a stranger can verify. Exits 1 if a secret would leak."""
    from stillframe._api.publish import Draft, publish
    from stillframe._core.redact.policy import Policy

    policy = Policy.load(policy_file) if policy_file else Policy()
    kind_list = tuple(kind.strip().lower() for kind in kinds.split(",")) if kinds else kinds
    given = {"runs": runs, "steps": steps, "seconds": seconds, "kinds": kind_list, "root": root}
    policy = replace(
        policy,
        hide=(*policy.hide, *_read_values_to_hide(hide or [], hide_from or [])),
        keep=(*policy.keep, *(keep or ())),
        off=(*policy.off, "BINARY") if binary else policy.off,
        gitleaks=(*policy.gitleaks, *(gitleaks or ())),
        names=policy.names or names,
        traffic=policy.traffic or traffic,
        html=policy.html or html,
        pictures=policy.pictures or pictures,
        cover=(*policy.cover, *(cover or ())),
        profile=not no_profile and (profile or policy.profile),
        **{name: value for name, value in given.items() if value is not None},
    )
    if (review and dry_run) or (all and not review):
        raise BadInput("Give --review, with or without --all, or else --dry-run.")
    _warn_of_rules_not_applied(policy)
    if review or dry_run or hide_listed:
        draft = Draft(*references, policy=policy, watch=progress)
        policy = apply_listed_ids(draft, hide_listed or [])
    if review:
        _say_profile(draft.profile)
        show_review(draft, all, as_json)
        return
    if dry_run:
        _say_profile(draft.profile)
        found = draft.hidden()
        if as_json:
            show_json({"root": draft.root, "hidden": found, "pictures": draft.pictures()})
        else:
            _show_hidden(found)
            if policy.pictures or policy.cover:
                _show_pictures(draft.pictures())
            say("Nothing was published. This list shows the secrets, so keep it private.")
        _say_pictures(policy, draft.pictures(), found)
        _warn_of_unused(policy, found)
        return
    if out is None:
        raise BadInput(
            "Give the bundle's folder with --out DIR, or look first with --dry-run or --review."
        )
    bundle = publish(*references, out=out, policy=policy, sign=sign, progress=True)
    _say_profile(bundle.profile)
    _say_pictures(policy, bundle.pictures, bundle.hidden)
    _warn_of_unused(policy, bundle.hidden)
    _warn_of_undated(bundle)
    # Without the values, which only --dry-run shows.
    hidden = [
        {"label": item.label, "rule": item.rule, "count": item.count} for item in bundle.hidden
    ]
    if as_json:
        used = bundle.profile and str(bundle.profile)
        show_json(asdict(bundle) | {"folder": str(out), "hidden": hidden, "profile": used})
        return
    places = count(sum(item.count for item in bundle.hidden), "place")
    show(f"Published {bundle.run_count} of {count(bundle.attempts, 'attempt')} in {out}.")
    values = count(len(hidden), "value is", "values are")
    show(f"{values} hidden, in {places}. --dry-run lists them." if hidden else "Nothing is hidden.")
    show("The rules can miss secrets. Before you share it, list what is shown with --review.")
    show(f"Readers check it with: {suggest('verify', out, expect=bundle.root, store=False)}")


def _warn_of_rules_not_applied(policy: "Policy") -> None:
    from stillframe._core.redact.detect.gitleaks.rules import RuleSet

    for path in policy.gitleaks:
        for problem in RuleSet(path).not_applied:
            say(problem)


def _warn_of_undated(bundle: "Bundle") -> None:
    dated = sum({it.seal: it.attempts for it in bundle.timestamps}.values())  # The longest is last.
    if 0 < dated < bundle.attempts:
        say(
            f"The timestamps cover only {dated} of {count(bundle.attempts, 'attempt')}, so "
            "`verify --timestamp-cert` will fail. Seal each series with --timestamp, and publish "
            "again."
        )


def _say_profile(path: Path | None) -> None:
    if path:
        say(f"Using the profile {path}. --no-profile leaves it out.")


def _read_values_to_hide(given: list[str], files: list[str]) -> list[str]:
    """The values of --hide, then the lines of each --hide-from file. `-` is the standard input."""
    from stillframe._core.redact.policy import decode_secrets_file

    values = [value for value in given if value != "-"]
    if "-" in given:
        files = [*files, "-"]
    for name in dict.fromkeys(files):
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        source = "The standard input" if name == "-" else name
        lines = [
            line.strip() for line in decode_secrets_file(data, source).split("\n") if line.strip()
        ]
        if not lines:
            raise BadInput(f"{source} has no value to hide. Put one on each line.")
        values += lines
    return values


def _show_hidden(hidden: "list[Hidden]") -> None:
    rows: list[tuple[object, ...]] = [("LABEL", "RULE", "HOLES", "VALUE", "WHERE")]
    for item in hidden:
        first, *others = item.places
        where = f"{first.run}, " + (f"step {first.step}, {first.kind}" if first.step else "header")
        if others:
            where += f" and {count(len(others), 'more place')}"
        rows.append((item.label, item.rule, item.count, one_line(item.value, 48), where))
    if hidden:
        show_table(rows)
    else:
        show("Nothing would be hidden.")


def _show_pictures(pictures: "list[PictureOutcome]") -> None:
    rows: list[tuple[object, ...]] = [("PICTURE", "RUN", "STATE", "SEARCHED BY", "COVERS")]
    for it in pictures:
        rows.append((it.label, it.run, it.state, ", ".join(it.searched) or "-", len(it.regions)))
    if pictures:
        show_table(rows)


def _say_pictures(
    policy: "Policy", pictures: "list[PictureOutcome]", hidden: "list[Hidden]"
) -> None:
    from stillframe._core.redact.pictures.summary import describe_pictures

    hides_text = bool(policy.hide) or any(item.rule != "BINARY" for item in hidden)
    for line in describe_pictures(pictures, policy, hides_text):
        say(line)


def _warn_of_unused(policy: "Policy", hidden: "list[Hidden]") -> None:
    found = {item.value for item in hidden}
    for number, value in enumerate(policy.hide, 1):
        if value not in found:
            say(f"Value {number} to hide has no hole of its own. Check how it is spelled.")
