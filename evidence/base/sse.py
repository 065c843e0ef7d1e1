"""The one parser of server-sent events (SSE), after the WHATWG HTML standard.

It reads recordings, so it keeps what a browser would drop: comments, unknown fields, events with
no data, and a last event that was cut off before its blank line. Sealing reads streams with
`parse`, so where it splits lines and events is part of format 1.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

# Not str.splitlines, which also breaks at characters that JSON strings may hold.
LINE_END = re.compile("\r\n|\r|\n")
_DATA_LINE = re.compile(rb"(?<![^\r\n])(data: ?)([^\r\n]*)")


class ServerSentEvent(NamedTuple):
    """One event of a stream."""

    lines: list[str]
    """As they were sent, without their line ends."""

    def values(self, field: str) -> list[str]:
        """The value in each line of this field. A line with no colon has an empty value."""
        fields = (line.partition(":") for line in self.lines)
        return [value.removeprefix(" ") for name, _, value in fields if name == field]


def parse(text: str) -> Iterator[ServerSentEvent]:
    """Split a stream into events, at its blank lines."""
    lines: list[str] = []
    for line in LINE_END.split(text.removeprefix("\ufeff")):
        if line:
            lines.append(line)
        elif lines:
            yield ServerSentEvent(lines)
            lines = []
    if lines:
        yield ServerSentEvent(lines)


def replace_data(stream: bytes, change: Callable[[bytes], bytes]) -> bytes:
    """Pass the value of each `data:` line through `change`, and keep every other byte."""
    return _DATA_LINE.sub(lambda line: line[1] + change(line[2]), stream)
