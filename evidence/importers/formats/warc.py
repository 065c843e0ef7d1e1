"""Imports WARC, the format of web archives."""

import re

from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.run_builder import RunCollector

_START = re.compile(rb"WARC/\d\.\d+\r?\n")


def recognises(file: InputFile) -> bool:
    return bool(_START.match(file.head))


def read(file: InputFile, runs: RunCollector) -> None:
    # warcio is slow to import, and every import loads this module.
    from stillframe._core.evidence.importers.parsers.warc_records import add_archive_run

    with add_archive_run(file, runs) as reader:
        reader.read(file.rewind())


IMPORTER = Importer("WARC", recognises, read, order=5)
