"""Checks on what the agent printed."""

import re
from collections.abc import Mapping, Sequence

from evidence.entries import Entry, Output
from evidence.errors import BadInput
from evidence.events import Check

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class OutputChecks:
    """Each pattern is sought in stdout and in stderr. ^ and $ match at every line."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._streams = {"stdout": bytearray(), "stderr": bytearray()}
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
        for entry in entries if self._patterns else ():
            if isinstance(entry, Output):
                self._streams[entry.stream] += entry.body

    def results(self) -> list[Check]:
        texts = [
            _COLOUR.sub("", data.decode(errors="replace")).replace("\r\n", "\n")
            for data in self._streams.values()
        ]
        return [
            Check(name=name, ok=any(map(pattern.search, texts)), by="output")
            for name, pattern in self._patterns.items()
        ]
