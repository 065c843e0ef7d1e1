"""Checks on what the agent printed: the patterns of --check, and a script's verdicts."""

import re
from collections.abc import Callable, Mapping, Sequence

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.patterns import compile_regex
from stillframe._core.evidence.base.text import strip_ansi
from stillframe._core.evidence.datamodel.entries import Entry, Output
from stillframe._core.evidence.datamodel.events import Check

Judge = Callable[[str], Sequence[Check]]
"""A script that makes its checks once the agent has ended. It is given the agent's stdout."""


class OutputChecks:
    """Each pattern is searched for in stdout and in stderr. ^ and $ match at every line."""

    def __init__(self, patterns: Mapping[str, str], judge: Judge | None = None) -> None:
        self._patterns = {name: _compile(name, pattern) for name, pattern in patterns.items()}
        self._judge = judge
        self._output = {"stdout": bytearray(), "stderr": bytearray()}

    def observe(self, entries: Sequence[Entry]) -> None:
        if not self._patterns and not self._judge:
            return  # Nothing will read the output, so it is not kept in memory.
        for entry in entries:
            if isinstance(entry, Output):
                self._output[entry.stream] += entry.body

    def results(self) -> list[Check]:
        stdout = _to_plain_text(self._output["stdout"])
        stderr = _to_plain_text(self._output["stderr"])
        checks = [
            Check(name=name, ok=bool(pattern.search(stdout) or pattern.search(stderr)), by="output")
            for name, pattern in self._patterns.items()
        ]
        if self._judge:
            checks += self._judge(stdout)
        return checks


def _compile(name: str, pattern: str) -> re.Pattern[str]:
    try:
        return compile_regex(pattern, re.MULTILINE)
    except re.error as error:
        raise BadInput(
            f"The check {name!r} is not a regular expression: {error}. Put a backslash "
            "before a character that stands for itself."
        ) from None


def _to_plain_text(output: bytearray) -> str:
    return strip_ansi(output.decode(errors="replace")).replace("\r\n", "\n")
