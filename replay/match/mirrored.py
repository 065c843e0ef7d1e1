"""Ids that a client puts in a header that is not compared, and that the service sends back."""

from collections.abc import Sequence
from typing import NamedTuple

from stillframe._core.evidence.datamodel.entries import Reply, Request, Traffic, header_value
from stillframe._core.replay.match.headers import is_id
from stillframe._core.replay.match.ignore import HEADER
from stillframe._core.replay.match.index import TrafficIndex

# A shorter id may stand in a reply by chance, so only a header of the same name mirrors it.
_MIN_DISTINCT_LENGTH = 8


class MirroredId(NamedTuple):
    header: str
    recorded: str
    now: str

    @property
    def is_distinct(self) -> bool:
        return len(self.recorded) >= _MIN_DISTINCT_LENGTH

    def in_header(self, name: str, value: str) -> str:
        """A header's value in the recorded reply, with this run's id in it."""
        if self.is_distinct:
            return value.replace(self.recorded, self.now)
        return self.now if (name.lower(), value) == (self.header, self.recorded) else value

    def in_body(self, body: bytes) -> bytes:
        return body.replace(self.recorded.encode(), self.now.encode()) if self.is_distinct else body


def find_mirrored(
    index: TrafficIndex, match: int, request: Request, reply: Sequence[Traffic]
) -> list[MirroredId]:
    """The ids of a request that differ from those of its match, and that the reply repeats."""
    names = {name.lower() for name, _ in request.headers if _may_hold_id(index, name.lower())}
    if not names:
        return []
    recorded = index.head(match)
    assert isinstance(recorded, Request)
    ids = (
        MirroredId(name, header_value(recorded.headers, name), header_value(request.headers, name))
        for name in sorted(names)
    )
    return [it for it in ids if it.now and it.recorded not in ("", it.now) and _is_in(reply, it)]


def _may_hold_id(index: TrafficIndex, name: str) -> bool:
    if name.startswith(("accept", "content-")):  # A reply has these for reasons of its own.
        return False
    return is_id(name) or index.rules.ignore.ignores(HEADER, name)


def _is_in(reply: Sequence[Traffic], it: MirroredId) -> bool:
    headers = (header for entry in reply if isinstance(entry, Reply) for header in entry.headers)
    if any(it.in_header(name, value) != value for name, value in headers):
        return True
    return is_id(it.header) and any(it.in_body(entry.body) != entry.body for entry in reply)
