"""Checks on what the agent printed."""

import re
from collections.abc import Callable, Mapping, Sequence

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Entry, Output
from stillframe._core.evidence.datamodel.events import Check

Judge = Callable[[str], Sequence[Check]]
"""A script that makes its checks once the agent has ended. It is given the agent's stdout."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class OutputChecks:
    """Each pattern is sought in stdout and in stderr. ^ and $ match at every line."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._streams = {"stdout": bytearray(), "stderr": bytearray()}
        self.judge: Judge | None = None
        self._patterns = {}
        for name, pattern in patterns.items():
            try:
                self._patterns[name] = re.compile(pattern, re.MULTILINE)
            except re.error as error:
                raise BadInput(
                    f"The check {name!r} is not a regular expression: {error}. Put a backslash "
                    "before a character that stands for itself."
                ) from None

    def __call__(self, entries: Sequence[Entry]) -> None:
        for entry in entries if self._patterns or self.judge else ():
            if isinstance(entry, Output):
                self._streams[entry.stream] += entry.body

    def results(self) -> list[Check]:
        texts = [
            _COLOUR.sub("", data.decode(errors="replace")).replace("\r\n", "\n")
            for data in self._streams.values()
        ]
        checks = [
            Check(name=name, ok=any(map(pattern.search, texts)), by="output")
            for name, pattern in self._patterns.items()
        ]
        return [*checks, *(self.judge(texts[0]) if self.judge else ())]
