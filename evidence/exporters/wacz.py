"""Exports the pages of runs as WACZ 1.1.1: a zip of one WARC, its index, and a list of pages."""

import hashlib
import html
import io
import re
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from datetime import UTC, datetime
from http.client import responses
from importlib.metadata import version
from typing import IO, Any
from urllib.parse import quote, urlsplit

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Headers, header_value, without_headers
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.exporters.cdxj import index_line
from stillframe._core.evidence.exporters.strict_json import dumps
from stillframe._core.evidence.page_calls import is_html_page, read_page_calls
from stillframe._core.evidence.run import Run

_WARC_NAME = "data.warc.gz"
_TITLE = re.compile(rb"(?is)<title[^>]*>([^<]{1,500})")
_PAGE_LIST_HEAD = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}


def write_wacz(runs: Sequence[Run], out: IO[bytes]) -> None:
    software = f"stillframe {version('stillframe')}"
    with tempfile.TemporaryFile() as warc:
        index, pages = _write_warc(runs, warc, software)
        if not index:
            raise BadInput(
                "There are no pages here to put in a WACZ. Record the run with --pages, or "
                "export it --as har."
            )
        page_list = "".join(f"{dumps(line)}\n" for line in (_PAGE_LIST_HEAD, *pages))
        members: dict[str, IO[bytes]] = {
            f"archive/{_WARC_NAME}": warc,
            "indexes/index.cdx": io.BytesIO("".join(sorted(index)).encode()),
            "pages/pages.jsonl": io.BytesIO(page_list.encode()),
        }
        # Nothing is compressed by the zip, so that a reader can seek to one record.
        with zipfile.ZipFile(out, "w", zipfile.ZIP_STORED) as package:
            manifest = {
                "profile": "data-package",
                "wacz_version": "1.1.1",
                "title": runs[0].header.series or runs[0].header.label,
                "software": software,
                "created": _to_rfc_3339(datetime.now(UTC)),
                "resources": [_add_member(package, *member) for member in members.items()],
            }
            if pages:
                manifest |= {"mainPageUrl": pages[0]["url"], "mainPageDate": pages[0]["ts"]}
            text = dumps(manifest).encode()
            digest = {
                "path": "datapackage.json",
                "hash": f"sha256:{hashlib.sha256(text).hexdigest()}",
            }
            package.writestr("datapackage.json", text)
            package.writestr("datapackage-digest.json", dumps(digest))


def _write_warc(
    runs: Sequence[Run], file: IO[bytes], software: str
) -> tuple[list[str], list[dict[str, str]]]:
    """Returns the lines of the index, and the pages."""
    writer = WARCWriter(file, gzip=True, warc_version="1.1")
    writer.write_record(writer.create_warcinfo_record(_WARC_NAME, {"software": software}))
    index = []
    pages: dict[str, dict[str, str]] = {}
    for run in runs:
        for call in read_page_calls(run):
            if not call.reply or call.error or call.is_socket or call.status == 304:
                continue
            url = call.request.target
            when = datetime.fromtimestamp((run.header.started or 0) + call.request.time, UTC)
            response, request = _create_records(writer, call, _to_rfc_3339(when))
            offset = file.tell()
            writer.write_record(response)
            digest = response.rec_headers.get_header("WARC-Payload-Digest")
            index.append(index_line(call, when, digest, _WARC_NAME, offset, file.tell() - offset))
            writer.write_record(request)
            if is_html_page(call) and call.method == "GET" and url not in pages:
                title = _TITLE.search(call.body)
                name = html.unescape(title[1].decode(errors="replace")).strip() if title else url
                page_id = str(len(pages) + 1)
                pages[url] = {"id": page_id, "url": url, "ts": _to_rfc_3339(when), "title": name}
    return index, list(pages.values())


def _create_records(writer: Any, call: Call, date: str) -> tuple[Any, Any]:
    """The call's response record, and its request record."""
    assert call.reply
    url = call.request.target
    parts = urlsplit(url)

    def create(kind: str, line: str, headers: Headers, body: bytes, **fields: str) -> Any:
        headers = without_headers(
            headers, "content-length", "content-encoding", "transfer-encoding"
        )
        if body or kind == "response":
            headers += (("Content-Length", str(len(body))),)
        protocol, _, rest = line.partition(" ")
        return writer.create_warc_record(
            url,
            kind,
            payload=io.BytesIO(body),
            length=len(body),
            http_headers=StatusAndHeaders(rest, list(headers), protocol),
            warc_headers_dict={"WARC-Date": date, **fields},
        )

    status = call.reply.status
    reason = call.reply.reason if call.reply.reason.isascii() else ""
    line = f"HTTP/1.1 {status} {reason or responses.get(status, 'Unknown')}"
    response = create("response", line, call.reply.headers, call.body)
    target = quote(parts._replace(scheme="", netloc="").geturl() or "/", safe="%/:?=&+,;@[]")
    headers = call.request.headers
    if not header_value(headers, "host"):
        headers = (("Host", parts.netloc), *headers)
    link = {"WARC-Concurrent-To": response.rec_headers.get_header("WARC-Record-ID")}
    line = f"{call.method} {target} HTTP/1.1"
    return response, create("request", line, headers, call.request_body, **link)


def _add_member(package: zipfile.ZipFile, path: str, content: IO[bytes]) -> dict[str, object]:
    """Returns the member's entry among the manifest's resources."""
    content.seek(0)
    digest = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    member = zipfile.ZipInfo(path, datetime.now().timetuple()[:6])
    member.file_size = content.seek(0, io.SEEK_END)
    content.seek(0)
    with package.open(member, "w") as target:
        shutil.copyfileobj(content, target)
    name = path.rpartition("/")[2]
    return {"name": name, "path": path, "hash": f"sha256:{digest}", "bytes": member.file_size}


def _to_rfc_3339(when: datetime) -> str:
    return when.isoformat(timespec="milliseconds").replace("+00:00", "Z")
