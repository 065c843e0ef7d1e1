"""Imports web archives: a WARC file, or a WACZ, which is a zip of WARC files."""

import re

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import PAGES, Facts, Request
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.origin import LISTED_PAGES
from stillframe._core.evidence.importers.parsers.traffic import add_traffic_run
from stillframe._core.evidence.importers.run_builder import RunCollector
from stillframe._core.evidence.importers.zip_archive import ZipArchive

_WARC_START = re.compile(rb"WARC/\d\.\d+\r?\n")
_WARC_MEMBER = re.compile(r"archive/.+\.warc(\.gz)?")
_PAGE_LIST = "pages/pages.jsonl"


def _is_warc(file: InputFile) -> bool:
    return bool(_WARC_START.match(file.head))


def _is_wacz(file: InputFile) -> bool:
    return bool(file.archive and _list_warcs(file.archive))


def _list_warcs(archive: ZipArchive) -> list[str]:
    return [name for name in archive.names if _WARC_MEMBER.fullmatch(name)]


def _read(file: InputFile, runs: RunCollector) -> None:
    # warcio is slow to import, and every import loads this module.
    from stillframe._core.evidence.importers.parsers.warc_records import open_warc_reader

    archive = file.archive
    with open_warc_reader(file) as reader:
        if archive:
            for name in _list_warcs(archive):
                with archive.stream(name) as stream:
                    reader.read(stream, f"{name} ")
        else:
            reader.read(file.rewind())
        add_traffic_run(runs, reader.exchanges())
    if runs.builders:
        run = runs.builders[-1]
        run.lacks += reader.describe_lacks()
        if archive and _PAGE_LIST in archive.names:
            pages = (jsontext.try_loads(line) for _, line in archive.byte_lines(_PAGE_LIST))
            urls = [page["url"] for page in pages if isinstance(page, dict) and "url" in page]
            run.entries.append(Facts.of(LISTED_PAGES, [_mask(runs, str(url)) for url in urls]))


def _mask(runs: RunCollector, url: str) -> str:
    request = runs.scrub(Request(tap=PAGES, method="GET", target=url))
    assert isinstance(request, Request)
    return request.target


WARC = Importer("WARC", _is_warc, _read, order=5)
WACZ = Importer("WACZ", _is_wacz, _read, order=6)
