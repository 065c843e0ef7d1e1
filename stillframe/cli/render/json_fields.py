"""The fields that --json gives for a run."""

from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.run import Header, Run, Summary, Tap


def run_fields(run: Run) -> dict[str, Any]:
    """The --json fields of a run that need none of its entries."""
    return fields_of(run.reference, run.header, run.summary)


def attempt_fields(run: Run) -> dict[str, Any]:
    """The task and the answer, for which the run may have to be read."""
    from stillframe._core.evidence.analysis.attempts import attempt_of  # Slow to import.

    return _pick_fields(attempt_of(run), "task_id task answer unjudged_as")


def fields_of(reference: str, header: Header, summary: Summary) -> dict[str, Any]:
    return {
        "run": reference,
        **_pick_fields(header, "id name series position origin parent started command"),
        "taps": tap_fields(header.taps),
        **_pick_fields(summary, "passed ending exit_code seconds steps model uncaptured"),
        "checks": [_pick_fields(check, "name ok by step") for check in summary.checks],
    }


def tap_fields(taps: Iterable[Tap]) -> list[dict[str, Any]]:
    return [_pick_fields(tap, "name url proxied") for tap in taps]


def _pick_fields(value: object, names: str) -> dict[str, Any]:
    """Fields are picked by name, so that a new field of the store does not appear in --json."""
    return {name: getattr(value, name) for name in names.split()}
