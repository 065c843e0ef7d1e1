"""`--junit FILE`: the results of `audit`, `replay` and `retest` as test cases."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.exporters.junit import JUnitCase, format_junit


class JUnitReport:
    """The cases of one command. Without a file, it does not even work them out."""

    def __init__(self, command: str, path: Path | None) -> None:
        self._command = command
        self._path = path
        self._cases: list[JUnitCase] = []

    def add(self, cases: Iterable[JUnitCase]) -> None:
        if self._path:
            self._cases += cases

    def write(self, error: str = "") -> None:
        if not self._path:
            return
        stopped = [JUnitCase(self._command, "The command ran to its end", "error", error)]
        cases = self._cases + stopped * bool(error)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(format_junit(f"stillframe {self._command}", cases))
        except OSError as problem:
            raise BadInput(
                f"Cannot write {self._path}: {problem.strerror}. Give --junit another file."
            ) from None


@contextmanager
def junit_report(command: str, path: Path | None) -> Iterator[JUnitReport]:
    """Until the block ends the file holds an error, so that a killed job leaves no old pass."""
    report = JUnitReport(command, path)
    report.write("It was stopped before it had a result.")
    try:
        yield report
    except typer.Exit as end:
        report.write(f"It exited with {end.exit_code}." if end.exit_code > 1 else "")
        raise
    except BaseException as error:
        report.write(str(error) or "It was interrupted.")
        raise
    report.write()
