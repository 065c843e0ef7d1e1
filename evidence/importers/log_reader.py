"""Reads one file as runs: by a known format, by a map, or by the field that holds its verdicts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.importers.attachments import Attachments
from stillframe._core.evidence.importers.file_run import EntryBuffer, FileRun
from stillframe._core.evidence.importers.importer import Importer, all_importers
from stillframe._core.evidence.importers.input_file import InputFile, NotALog
from stillframe._core.evidence.importers.mapped.map_file import (
    ImportMap,
    find_shipped_map,
    with_verdict_field,
)
from stillframe._core.evidence.importers.mapped.reader import HowKnown, read_mapped, read_record
from stillframe._core.evidence.importers.mapped.starter import suggest_map
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector, Scrub

UNREADABLE = "Its result cannot be read."
# What an importer raises where a file does not have the shape of its format.
_SHAPE_ERRORS = (
    LookupError,
    TypeError,
    AttributeError,
    ValueError,
    ArithmeticError,
    RecursionError,
)


@contextmanager
def open_file(path: Path) -> Iterator[InputFile]:
    with ExitStack() as resources:
        file = InputFile(path, resources)
        resources.callback(file.forget_records)
        yield file


class LogReader:
    """Reads the files of one command, with its `--map` and `--passed`."""

    def __init__(
        self, buffer: EntryBuffer, scrub: Scrub, map: ImportMap | None, passed: str | None
    ) -> None:
        self._buffer = buffer
        self._scrub = scrub
        self.map = map
        self.passed = passed
        self._last_recognised: tuple[InputFile | None, Importer | None] = None, None

    def find_importer(self, file: InputFile) -> Importer | None:
        if self._last_recognised[0] is not file:
            with _report_shape_errors(file, "a log", None):
                importer = next((each for each in all_importers() if each.recognises(file)), None)
            self._last_recognised = file, importer
        return self._last_recognised[1]

    def read(
        self, file: InputFile, attachments: Attachments | None = None, known: HowKnown = "found"
    ) -> list[FileRun]:
        if not file.head.strip():
            raise file.error("", "it is empty. Name a file that holds a run.")
        if importer := None if self.map else self.find_importer(file):
            if self.passed:
                file.warn(
                    f"The field {self.passed} was not used: {importer.name} has its own outcomes."
                )
            return self.read_format(file, importer, attachments)
        runs = RunCollector(self._buffer, self._scrub)
        with _report_shape_errors(file, "a log", runs):
            import_map = self._choose_map(file, self.map or find_shipped_map(file), attachments)
            shape = read_mapped(file, import_map, runs, attachments, known)
            return _finish(runs, file, import_map.name or shape)

    def read_format(
        self, file: InputFile, importer: Importer, attachments: Attachments | None = None
    ) -> list[FileRun]:
        runs = RunCollector(self._buffer, self._scrub)
        with _report_shape_errors(file, importer.name, runs):
            importer.read(file, runs)
            if attachments and len(runs.builders) == 1:
                runs.builders[0].attach(attachments)
            return _finish(runs, file, importer.name)

    def read_folder(
        self,
        import_map: ImportMap,
        file: InputFile | None,
        attachments: Attachments,
        error: BadInput | None,
    ) -> FileRun:
        """A run whose record is its folder's JSON files.

        `file` is the first of them, and `error` that of one which could not be read.
        """
        runs = RunCollector(self._buffer, self._scrub)
        if self.passed:
            import_map = with_verdict_field(None, import_map, self.passed)
        read_record(import_map, runs, attachments)
        [builder] = runs.builders
        if not builder.verdict and (error or not file):
            _explain_no_result(builder, error)
        elif error:
            builder.warnings.append(str(error))
        return builder.finish(file, import_map.name or "a folder")

    def empty_run(self, format: str, attachments: Attachments, error: BadInput | None) -> FileRun:
        """An attempt that has no result, or one that gave this error."""
        builder = RunCollector(self._buffer, self._scrub).begin()
        builder.attach(attachments)
        _explain_no_result(builder, error)
        return builder.finish(None, format)

    def _choose_map(
        self, file: InputFile, import_map: ImportMap | None, attachments: Attachments | None
    ) -> ImportMap:
        if self.passed:
            has_other_documents = bool(attachments and attachments.documents)
            return with_verdict_field(
                None if has_other_documents else file, import_map, self.passed
            )
        if not import_map:
            raise suggest_map(file, [importer.name for importer in all_importers()])
        return import_map


def _explain_no_result(builder: RunBuilder, error: BadInput | None) -> None:
    if error and not isinstance(error, NotALog):
        builder.mark_unjudged("an unreadable result")
        builder.warnings.append(f"{UNREADABLE} {error}")
    else:
        builder.mark_unjudged("no result")


def _finish(runs: RunCollector, file: InputFile, format: str) -> list[FileRun]:
    if runs.has_credentials:
        file.warn("It holds credentials. They are not in the run, but stay in the kept file.")
    if not runs.builders:
        raise file.error("", f"it is {format}, but holds no run. Name a file that does.")
    return [builder.finish(file, format) for builder in runs.builders]


@contextmanager
def _report_shape_errors(file: InputFile, format: str, runs: RunCollector | None) -> Iterator[None]:
    try:
        yield
    except _SHAPE_ERRORS as error:
        logger.debug("%s cannot be read as %s", file.path, format, exc_info=True)
        place = runs.builders[-1].latest_place if runs and runs.builders else ""
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        problem = f"this does not have the shape of {format} ({reason}). Mend it, or give a --map."
        raise file.error(f"at or after {place}" if place else "", problem) from None
