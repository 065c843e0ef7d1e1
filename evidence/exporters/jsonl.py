"""JSON Lines: one event a line, with its run's name and exit code."""

from collections.abc import Iterator, Sequence

import msgspec

from stillframe._core.evidence.exporters.strict import dumps
from stillframe._core.evidence.importers.origin import located
from stillframe._core.evidence.run import Run


def write(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        about = {"run": run.header.label, "exit_code": run.summary.exit_code}
        for event in located(run):
            yield dumps(about | msgspec.to_builtins(event)) + "\n"
