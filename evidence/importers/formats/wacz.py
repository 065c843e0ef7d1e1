"""Imports WACZ: a zip of WARC files, with a list of their pages."""

import re

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import PAGES, Facts, Request
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.origin import LISTED_PAGES
from stillframe._core.evidence.importers.run_builder import RunCollector

_WARC_MEMBER = re.compile(r"archive/.+\.warc(\.gz)?")
_PAGE_LIST = "pages/pages.jsonl"


def recognises(file: InputFile) -> bool:
    return bool(file.archive and any(map(_WARC_MEMBER.fullmatch, file.archive.names)))


def read(file: InputFile, runs: RunCollector) -> None:
    # warcio is slow to import, and every import loads this module.
    from stillframe._core.evidence.importers.parsers.warc_records import add_archive_run

    archive = file.archive
    assert archive
    with add_archive_run(file, runs) as reader:
        for name in filter(_WARC_MEMBER.fullmatch, archive.names):
            with archive.stream(name) as stream:
                reader.read(stream, f"{name} ")
    if runs.builders and _PAGE_LIST in archive.names:
        pages = (jsontext.try_loads(line) for _, line in archive.byte_lines(_PAGE_LIST))
        urls = [_mask(runs, str(it["url"])) for it in pages if isinstance(it, dict) and "url" in it]
        runs.builders[-1].entries.append(Facts.of(LISTED_PAGES, urls))


IMPORTER = Importer("WACZ", recognises, read, order=6)


def _mask(runs: RunCollector, url: str) -> str:
    request = runs.scrub(Request(tap=PAGES, method="GET", target=url))
    assert isinstance(request, Request)
    return request.target
