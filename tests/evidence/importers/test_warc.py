"""WARC files as warcio writes them."""

import gzip
import io

import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from stillframe import StillframeError, export, import_files, open_files
from stillframe._core.evidence.page_calls import read_page_calls

URL = "https://example.org"


def write_warc(path, is_gzip):
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=is_gzip)

        def create(path, kind, line, body, *headers, second=1):
            protocol, _, rest = line.partition(" ")
            return writer.create_warc_record(
                URL + path,
                kind,
                io.BytesIO(body),
                len(body),
                http_headers=StatusAndHeaders(rest, list(headers), protocol),
                warc_headers_dict={"WARC-Date": f"2025-01-01T00:00:0{second}Z"},
            )

        packed = gzip.compress(b"home")
        chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed)
        codings = ("Content-Encoding", "gzip"), ("Transfer-Encoding", "chunked")
        home = create("/", "response", "HTTP/1.1 200 OK", chunked, *codings)
        writer.write_request_response_pair(
            create("/find", "request", "POST /find HTTP/1.1", b"q=1", ("Cookie", "sid=s3cret")),
            create("/find", "response", "HTTP/1.1 200 OK", b"found", second=2),
        )
        writer.write_record(home)
        digests = {"/same": home.rec_headers["WARC-Payload-Digest"], "/older": "sha1:GONE"}
        for name, digest in digests.items():
            head = StatusAndHeaders("200 OK", [], "HTTP/1.1")
            writer.write_record(writer.create_revisit_record(URL + name, digest, "", "", head))


@pytest.mark.parametrize("is_gzip", [True, False])
def test_records_are_paired_sorted_and_decoded(tmp_path, is_gzip):
    write_warc(path := tmp_path / "site.warc", is_gzip)
    with open_files(path) as [run]:
        calls = list(read_page_calls(run))
        assert "1 body that only an earlier archive holds" in run.origin.lacks
    assert [(it.method, it.request.target, it.body, bool(it.error)) for it in calls] == [
        ("GET", f"{URL}/", b"home", False),
        ("POST", f"{URL}/find", b"found", False),
        ("GET", f"{URL}/same", b"home", False),
        ("GET", f"{URL}/older", b"", True),
    ]
    assert calls[1].request.body == b"q=1" and "s3cret" not in repr(calls[1].request)


def test_a_body_that_is_cut_short_is_not_taken_for_whole(tmp_path):
    write_warc(path := tmp_path / "site.warc", is_gzip=False)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"found") + 2])
    with open_files(path) as [run]:
        assert all(call.error for call in read_page_calls(run))


def test_damage_is_named(tmp_path):
    write_warc(path := tmp_path / "site.warc", is_gzip=False)
    path.write_bytes(path.read_bytes().replace(b"found", b"found more than its length"))
    with pytest.raises(StillframeError, match="Get another copy"), open_files(path):
        pass


def test_a_wacz_needs_pages_and_a_file(tmp_path, store, shop_runs):
    shop_runs()
    with pytest.raises(StillframeError, match="--pages"):
        export("shop", format="wacz", out=tmp_path / "none.wacz", store=store)
    write_warc(path := tmp_path / "site.warc", is_gzip=True)
    import_files(path, store=store)
    with pytest.raises(StillframeError, match="--out"):
        export("site", format="wacz", out=io.StringIO(), store=store)
