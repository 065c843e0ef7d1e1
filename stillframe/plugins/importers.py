"""The types for an importer, which teaches stillframe one more file format. See docs/plugins.md."""

from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.run_builder import RunCollector

__all__ = [
    "Importer",
    "InputFile",
    "RunCollector",
]
