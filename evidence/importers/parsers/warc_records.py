"""Pairs the request and response records of WARC files into HTTP exchanges."""

import io
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import IO, Any, NamedTuple

from warcio.archiveiterator import WARCIterator
from warcio.bufferedreaders import ChunkedDataReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeadersParserException

from stillframe._core.evidence.base.limits import ARCHIVE, BODY
from stillframe._core.evidence.base.spool import Spool
from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.evidence.datamodel.entries import Headers, header_value
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.traffic import (
    HttpExchange,
    HttpMessage,
    add_traffic_run,
)
from stillframe._core.evidence.importers.parsers.values import parse_time
from stillframe._core.evidence.importers.run_builder import RunCollector

_KINDS = ("request", "response", "revisit", "resource")


class _Record(NamedTuple):
    place: str
    fields: dict[str, str]
    """Its WARC headers, by their names in lower case."""
    first_line: tuple[str, str]
    """A request's method and the rest, or a response's protocol and the rest."""
    headers: Headers
    body_offset: int | None
    """Where the spool has its body. None if that is not whole."""

    @property
    def url(self) -> str:
        return self.fields["warc-target-uri"].strip("<>")

    def field(self, name: str) -> str:
        return self.fields.get(f"warc-{name}", "")


@contextmanager
def add_archive_run(file: InputFile, runs: RunCollector) -> Iterator["WarcReader"]:
    """Add one run, of all that the reader is given within the block."""
    with tempfile.TemporaryFile() as scratch:
        reader = WarcReader(file, Spool(scratch))
        yield reader
        add_traffic_run(runs, reader.exchanges())
    if runs.builders:
        runs.builders[-1].lacks += reader.describe_lacks()


class WarcReader:
    """Bodies wait on disk, since a revisit may name one in any file, and records are unsorted."""

    def __init__(self, file: InputFile, bodies: Spool[bytes]) -> None:
        self._file = file
        self._bodies = bodies
        self._size = 0
        self._replies: list[_Record] = []
        self._requests: list[_Record] = []
        self._originals: dict[str, _Record] = {}
        """The responses that a revisit may mean: by payload digest, and by URL and date."""
        self._lacks: Counter[str] = Counter()

    def read(self, stream: IO[bytes], member: str = "") -> None:
        place = member.strip()
        complaints = io.StringIO()
        try:
            with redirect_stderr(complaints):  # warcio prints what it finds wrong, and goes on.
                for number, record in enumerate(WARCIterator(stream), 1):
                    place = f"{member}record {number}"
                    self._add(record, place)
        except (ArchiveLoadFailed, StatusAndHeadersParserException, EOFError) as error:
            problem = f"the WARC cannot be read on from here ({one_line(str(error), 100)})."
            raise self._file.error(place, f"{problem} Get another copy.") from None
        if complaint := complaints.getvalue().strip():
            problem = f"the WARC is damaged ({one_line(complaint, 100)}). Get another copy."
            raise self._file.error(member.strip(), problem)

    def exchanges(self) -> Iterator[HttpExchange]:
        """In the order in which they began."""
        linked: dict[str, _Record] = {}
        unlinked: dict[str, deque[_Record]] = {}
        named_by_replies = {reply.field("concurrent-to") for reply in self._replies}
        for each in self._requests:
            if each.field("concurrent-to") or each.field("record-id") in named_by_replies:
                linked[each.field("concurrent-to")] = linked[each.field("record-id")] = each
            else:
                unlinked.setdefault(each.url, deque()).append(each)
        linked.pop("", None)
        for reply in sorted(self._replies, key=lambda reply: parse_time(reply.field("date")) or 0):
            request = linked.get(reply.field("record-id"))
            request = request or linked.get(reply.field("concurrent-to"))
            if not request and unlinked.get(reply.url):
                request = unlinked[reply.url].popleft()
            yield self._to_exchange(request, reply)

    def describe_lacks(self) -> list[str]:
        return [f"{count(number, 'body', 'bodies')} {why}" for why, number in self._lacks.items()]

    def _add(self, record: Any, place: str) -> None:
        fields = {name.lower(): value for name, value in record.rec_headers.headers}
        length = record.length or 0
        self._size += length
        if self._size > ARCHIVE.value:
            raise ARCHIVE.refusal(f"{self._file.path}, when unpacked,")
        url = fields.get("warc-target-uri", "").strip("<>")
        if record.rec_type not in _KINDS or not url.startswith(("http:", "https:")):
            return
        if length > BODY.value:
            raise BODY.refusal(f"{self._file.path}, {place},")
        head = record.http_headers
        headers = tuple(head.headers) if head else ()
        first_line = (head.protocol, head.statusline) if head else ("", "")
        if record.rec_type == "resource":
            first_line, headers = ("", "200 OK"), (("Content-Type", record.content_type or ""),)
        body = record.raw_stream.read()
        is_whole = "warc-truncated" not in fields and not getattr(record.raw_stream, "limit", 0)
        if "chunked" in header_value(headers, "transfer-encoding").lower():
            body = ChunkedDataReader(io.BytesIO(body)).read()
        offset = self._bodies.put(body) if is_whole else None
        kept = _Record(place, fields, first_line, headers, offset)
        (self._requests if record.rec_type == "request" else self._replies).append(kept)
        if record.rec_type in ("response", "resource"):
            self._originals.setdefault(kept.field("payload-digest"), kept)
            self._originals.setdefault(f"{kept.url} {kept.field('date')}", kept)
            self._originals.pop("", None)

    def _to_exchange(self, request: _Record | None, reply: _Record) -> HttpExchange:
        source = self._find_body_source(reply)
        head = reply if reply.first_line[1] or not source else source
        status, _, reason = head.first_line[1].partition(" ")
        response, error = HttpMessage(head.headers), ""
        if source and source.body_offset is not None:
            # A revisit's own headers need not say how the original's body is encoded.
            encoding = [pair for pair in source.headers if pair[0].lower() == "content-encoding"]
            others = [pair for pair in head.headers if pair[0].lower() != "content-encoding"]
            response = HttpMessage([*others, *encoding], self._bodies[source.body_offset])
        elif not status.startswith("3"):
            why = "that the archive cut short" if source else "that only an earlier archive holds"
            self._lacks[why] += 1
            error = "its body is not in the archive"
        sent = HttpMessage()
        if request and request.body_offset is not None:
            sent = HttpMessage(request.headers, self._bodies[request.body_offset])
        began = parse_time(reply.field("date"))
        return HttpExchange(
            place=reply.place,
            method=(request and request.first_line[0]) or "GET",
            url=reply.url,
            request=sent,
            status=int(status) if status.isdecimal() else 0,
            reason=reason,
            response=response,
            began=began,
            ended=began,
            error=error,
        )

    def _find_body_source(self, reply: _Record) -> _Record | None:
        if reply.field("type") != "revisit":
            return reply
        named = f"{reply.field('refers-to-target-uri')} {reply.field('refers-to-date')}"
        return self._originals.get(reply.field("payload-digest")) or self._originals.get(named)
