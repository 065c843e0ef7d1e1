import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict, replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.options import AsJson, RunNames, option
from stillframe.cli.output import progress, say, show, show_json, show_table

if TYPE_CHECKING:
    from stillframe._core.redact.policy import Policy
    from stillframe._core.redact.redaction import Hidden

Many = list[str] | None


def command(
    references: RunNames,
    out: Annotated[Path | None, option("DIR", "A new or empty folder for the bundle.")] = None,
    hide: Annotated[Many, option("VALUE", "Hide this too. `-` reads values from stdin.")] = None,
    hide_from: Annotated[Many, option("FILE", "Hide each line of a file, or of `-`.")] = None,
    keep: Annotated[Many, option("VALUE", "Do not hide this value or field.")] = None,
    binary: Annotated[bool, typer.Option("--binary", help="Keep pictures and files.")] = False,
    names: Annotated[bool, typer.Option("--names", help="Hide people's names too.")] = False,
    runs: Annotated[str | None, option("A:B", "Only these runs of a series.")] = None,
    steps: Annotated[str | None, option("A:B", "Only these steps.")] = None,
    seconds: Annotated[str | None, option("A:B", "Only this time, from each run's start.")] = None,
    kinds: Annotated[str | None, option("KIND,...", "Only these. Traffic is `entry`.")] = None,
    root: Annotated[
        str | None, option("ROOT", "The series as it was when it had this root.", "--root")
    ] = None,
    policy_file: Annotated[Path | None, option("FILE", "Choices in TOML.", "--policy")] = None,
    sign: Annotated[Path | None, option("KEY", "Sign with this private SSH key.")] = None,
    html: Annotated[bool, typer.Option("--html", help="Add report.html to the bundle.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be hidden.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a redacted bundle that a stranger can verify. Exits 1 if a secret would leak."""
    from stillframe._api.publish import Draft, publish
    from stillframe._core.redact.policy import Policy

    policy = Policy.load(policy_file) if policy_file else Policy()
    chosen = kinds and tuple(kind.strip().lower() for kind in kinds.split(","))
    given = {"runs": runs, "steps": steps, "seconds": seconds, "kinds": chosen, "root": root}
    policy = replace(
        policy,
        hide=(*policy.hide, *_values(hide or [], hide_from or [])),
        keep=(*policy.keep, *(keep or ())),
        off=policy.off + ("BINARY",) * binary,
        names=policy.names or names,
        html=policy.html or html,
        **{name: value for name, value in given.items() if value is not None},
    )
    if dry_run:
        draft = Draft(*references, policy=policy, watch=progress)
        findings = draft.hidden()
        if as_json:
            show_json({"root": draft.root, "hidden": findings})
        else:
            _list(findings)
            say("Nothing was published. This list shows the secrets, so keep it private.")
        _warn_of_unused(policy, findings)
        return
    if out is None:
        raise BadInput("Give the bundle's folder with --out DIR, or look first with --dry-run.")
    bundle = publish(*references, out=out, policy=policy, sign=sign, progress=True)
    _warn_of_unused(policy, bundle.hidden)
    hidden = [{"label": f.label, "rule": f.rule, "count": f.count} for f in bundle.hidden]
    if as_json:
        show_json(asdict(bundle) | {"folder": str(out), "hidden": hidden})
        return
    holes = count(sum(finding.count for finding in bundle.hidden), "hole")
    show(f"Published {bundle.run_count} of {count(bundle.attempts, 'attempt')} in {out}.")
    show(f"Hidden: {count(len(hidden), 'value')}, in {holes}. --dry-run lists them.")
    show(f"Readers check it with: stillframe verify {shlex.quote(str(out))} --expect {bundle.root}")


def _values(given: list[str], files: list[str]) -> list[str]:
    from stillframe._core.redact.policy import saved_text

    values = [value for value in given if value != "-"]
    for name in dict.fromkeys(files + ["-"] * ("-" in given)):
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        source = "The standard input" if name == "-" else name
        if not (lines := list(filter(None, map(str.strip, saved_text(data, source).split("\n"))))):
            raise BadInput(f"{source} has no value to hide. Put one on each line.")
        values += lines
    return values


def _list(findings: "list[Hidden]") -> None:
    rows: list[tuple[object, ...]] = [("LABEL", "RULE", "HOLES", "VALUE", "WHERE")]
    for finding in findings:
        first, more = finding.places[0], len(finding.places) - 1
        where = f"{first.run}, " + (f"step {first.step}, {first.kind}" if first.step else "header")
        where += f" and {count(more, 'more place')}" * bool(more)
        rows.append(
            (finding.label, finding.rule, finding.count, one_line(finding.value, 48), where)
        )
    if findings:
        show_table(rows)
    else:
        show("Nothing would be hidden.")


def _warn_of_unused(policy: "Policy", findings: "list[Hidden]") -> None:
    found = {finding.value for finding in findings}
    for number, value in enumerate(policy.hide, 1):
        if value not in found:
            say(f"Value {number} to hide has no hole of its own. Check how it is spelled.")
