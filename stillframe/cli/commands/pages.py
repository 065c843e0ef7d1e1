"""`stillframe pages`: how well a run's pages survive being frozen."""

from collections import Counter
from math import floor

import typer

from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.options import AsJson, RunName
from stillframe.cli.output import show, show_json, show_table

_VERDICTS = {
    "matches": ("matches", "match"),
    "differs": ("differs", "differ"),
    "not checked": ("is not checked", "are not checked"),
}
_MAX_LISTED = 5


def command(reference: RunName, as_json: AsJson = False) -> None:
    """Check that the pages saved by `record --pages` open offline as they did when recorded.

    Exits 1 if one differs.
    """
    from stillframe._api.frozen_site import check_pages

    checks = check_pages(reference)
    verdicts = Counter[str](check.verdict for check in checks)
    if as_json:
        counts = {"matched": "matches", "differed": "differs", "not_checked": "not checked"}
        totals = {name: verdicts[verdict] for name, verdict in counts.items()}
        show_json({"ok": not verdicts["differs"], **totals, "pages": checks})
        raise typer.Exit(1 if verdicts["differs"] else 0)
    rows = [
        (it.verdict, _percent(it.text), _percent(it.picture), len(it.missing), it.url)
        for it in checks
    ]
    show_table([("RESULT", "TEXT", "PICTURE", "MISSING", "PAGE"), *rows])
    parts = [count(verdicts[name], *words) for name, words in _VERDICTS.items() if verdicts[name]]
    show(f"\nOf {count(len(checks), 'page')}, {', '.join(parts) or 'none was checked'}.")
    if any(check.picture is None for check in checks):
        show(
            "A page can be compared only if the agent looked at it. Record with --stills to "
            "compare more of them."
        )
    for check in checks:
        details = [f"{check.verdict}: {check.reason}"] if check.reason else []
        if check.lost_words:
            details.append(f"lacks the words: {' '.join(check.lost_words)}")
        details += [f"missing: {one_line(it, 200)}" for it in check.missing[:_MAX_LISTED]]
        if len(check.missing) > _MAX_LISTED:
            details.append(f"and {len(check.missing) - _MAX_LISTED:,} more")
        if details:
            show(f"\n{check.url}")
            for detail in details:
                show(f"  {detail}")
    raise typer.Exit(1 if verdicts["differs"] else 0)


def _percent(share: float | None) -> str:
    """Rounded down, so that 100% means all."""
    return "not checked" if share is None else f"{floor(share * 100)}%"
