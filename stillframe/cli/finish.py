"""`retest --finish` on the command line."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from stillframe._api.finish import retest_finish
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.replay.retest.endpoint import Endpoint
from stillframe.cli.junit import JUnitReport
from stillframe.cli.output import say, show_json
from stillframe.cli.render.finish import show_finish_report
from stillframe.cli.render.retest_cases import finish_cases


def run_finish(
    runs: Sequence[str],
    models: Sequence[Endpoint],
    min_share: float | None,
    as_json: bool,
    cases: JUnitReport,
    **options: Any,
) -> int:
    """Returns the exit code."""
    try:
        report = retest_finish(*runs, models=models, progress=True, **options)
    except KeyboardInterrupt:
        say(f"Stopped. The attempts so far are stored, and `{suggest('ls')}` lists them.")
        return 130
    cases.add(finish_cases(report, min_share))
    failing = [] if min_share is None else report.under(min_share)
    if as_json:
        show_json({"ok": not (failing or report.measured_nothing)} | asdict(report))
    else:
        show_finish_report(report)
    if report.measured_nothing:
        say(f"Nothing was measured: no attempt finished. {report.attempts[0].reason or ''}")
        return 2
    for row in failing:
        percent = (min_share or 0) * 100
        say(f"{row.model} passed {row.passed} of {row.attempts} attempts, under {percent:g}%.")
    return 1 if failing else 0
