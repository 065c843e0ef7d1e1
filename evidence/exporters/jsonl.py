"""Exports JSON Lines: one event a line, with its run's name and exit code."""

from collections.abc import Iterator, Sequence

import msgspec

from stillframe._core.evidence.analysis.attempts import stated_attempt
from stillframe._core.evidence.exporters.strict_json import dumps
from stillframe._core.evidence.importers.origin import events_with_source
from stillframe._core.evidence.run import Run


def export_jsonl(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        run_fields = {"run": run.header.label, "exit_code": run.summary.exit_code}
        attempt = msgspec.to_builtins(stated_attempt(run))
        once = {"attempt": attempt} if attempt else {}
        for event in events_with_source(run):
            yield dumps(run_fields | once | msgspec.to_builtins(event)) + "\n"
            once = {}
