"""Tells whether a folder holds one run, and joins its files if it does."""

from pathlib import Path
from typing import Any

from stillframe._core.evidence.importers.attachments import Attachments, is_traffic
from stillframe._core.evidence.importers.folders.contents import FolderContents, FoundLog
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.log_reader import LogReader
from stillframe._core.evidence.importers.mapped.fields import have_like_fields, lookup
from stillframe._core.evidence.importers.mapped.map_file import (
    ImportMap,
    find_shipped_map,
    has_fields,
    parse_passed,
    paths_of,
    shipped_folder_maps,
)

MAX_FILES = 16
"""A folder with more files that could be logs is not taken for one run."""
_MAX_JOINED_LOGS = 4


class SmallFolder:
    """A folder with few files, all of them open."""

    def __init__(
        self, reader: LogReader, contents: FolderContents, names: list[str], files: list[InputFile]
    ) -> None:
        """`names` are those of all its files, and `files` those that could be logs."""
        self._reader = reader
        self._contents = contents
        self._names = names
        self._known: dict[InputFile, Importer] = {}
        self._unknown: list[InputFile] = []
        self._documents: dict[InputFile, dict[str, Any]] = {}
        """Those of no known format that are one JSON object."""
        for file in files:
            with contents.keeping_error(file.path):
                self._sort(file)

    def read(self) -> None:
        """Add the folder's logs to its contents, as one run if that is what they are."""
        for file, importer in self._known.items():
            with self._contents.keeping_error(file.path):
                runs = self._reader.read_format(file, importer)
                self._contents.logs.append(FoundLog(file.path, runs))
        if folder_map := self._find_folder_map():
            self._read_by_folder_map(folder_map)
        elif result := self._find_result():
            self._read_result(result)
        else:
            for file in self._unknown:
                with self._contents.keeping_error(file.path):
                    self._contents.logs.append(FoundLog(file.path, self._reader.read(file)))
            self._join_only_log()

    def _sort(self, file: InputFile) -> None:
        # A user's map is for their own files, and is not hindered by the traffic beside them.
        is_for_map = self._reader.map and ".har" not in file.path.suffixes
        if importer := None if is_for_map else self._reader.find_importer(file):
            self._known[file] = importer
            return
        if file.is_one_object:
            self._documents[file] = file.first_record
        self._unknown.append(file)

    def _find_folder_map(self) -> ImportMap | None:
        given = self._reader.map
        for import_map in [given] if given else shipped_folder_maps():
            table = import_map.folder
            if not table:
                continue
            if not set(table.has).isdisjoint(self._names):
                return import_map
            for file, document in self._documents.items():
                if file.path.name in table.read and has_fields(document, table.recognise):
                    return import_map
        return None

    def _read_by_folder_map(self, import_map: ImportMap) -> None:
        assert import_map.folder
        by_name = {file.path.name: file for file in self._documents}
        files = [by_name[name] for name in import_map.folder.read if name in by_name]
        folder = self._contents.folder
        joined = find_joinable(self._contents)
        errors = [self._contents.unread.pop(folder / name, None) for name in import_map.folder.read]
        with self._contents.keeping_error(folder):
            attachments = self._attachments(files, joined)
            error = next(filter(None, errors), None)
            run = self._reader.read_folder(import_map, next(iter(files), None), attachments, error)
            self._contents.set_own_run(FoundLog(folder, [run], "result folder"), joined)

    def _find_result(self) -> InputFile | None:
        """The one file that gives a run, where the others are no runs of the same kind."""
        given, passed = self._reader.map, self._reader.passed
        if given and given.folder:
            return None
        maps = {file: given or find_shipped_map(file) for file in self._unknown}
        results = [file for file, found in maps.items() if found and _could_read(found, file)]
        if given and self._documents and set(results) == set(self._documents):
            results = results[:1]  # They are merged, so any can stand for all.
        if passed and not results:
            [path] = paths_of(parse_passed(passed))
            results = [file for file in self._documents if self._has_field(file, path)]
        if len(results) != 1 or not _is_one_run(maps[results[0]], results[0]):
            return None
        result = results[0]
        others = (fields for file, fields in self._documents.items() if file is not result)
        own = self._documents.get(result, {})
        # The verdict's file may repeat the task's id and text, but not most of the result.
        has_twin = any(
            have_like_fields(own, it, 0.75) and have_like_fields(it, own) for it in others
        )
        return None if has_twin else result

    def _has_field(self, file: InputFile, path: str) -> bool:
        document = self._documents[file]
        try:
            return lookup({_stem(file.path): document} | document, path) is not None
        except ValueError:  # Reading the file reports that the name is ambiguous.
            return True

    def _read_result(self, result: InputFile) -> None:
        joined = find_joinable(self._contents)
        files = sorted(self._documents, key=lambda file: file is not result)
        with self._contents.keeping_error(result.path):
            runs = self._reader.read(result, self._attachments(files, joined))
            self._contents.set_own_run(
                FoundLog(self._contents.folder, runs, "result folder"), joined
            )

    def _join_only_log(self) -> None:
        """A folder with one log of a known format is a run, with its traffic and screenshots."""
        contents = self._contents
        logs = [log for log in contents.logs if not all(map(is_traffic, log.runs))]
        file = next((it for it in self._known if logs and it.path == logs[0].path), None)
        if not file or len(logs) != 1 or len(logs[0].runs) != 1:
            return
        runs = logs[0].runs
        traffic = [] if runs[0].header.taps else [it for it in contents.logs if it is not logs[0]]
        if len(traffic) > 1:
            return
        attachments = self._attachments([], traffic)
        if attachments.pictures or attachments.logs:
            runs = self._reader.read_format(file, self._known[file], attachments)
        contents.set_own_run(FoundLog(contents.folder, runs, "log folder"), [*logs, *traffic])

    def _attachments(self, files: list[InputFile], joined: list[FoundLog]) -> Attachments:
        documents = {_stem(file.path): self._documents[file] for file in files}
        return attachments_of(self._contents, joined, documents)


def find_joinable(contents: FolderContents) -> list[FoundLog]:
    """The logs in a run's folder that tell of the same attempt: a few, each of another format."""
    logs = [log for log in contents.logs if log.kind != "result folder"]
    formats = {log.runs[0].origin.format for log in logs}
    is_one_each = len(formats) == len(logs) and all(len(log.runs) == 1 for log in logs)
    return logs if is_one_each and len(logs) <= _MAX_JOINED_LOGS else []


def attachments_of(
    contents: FolderContents, joined: list[FoundLog], documents: dict[str, Any]
) -> Attachments:
    """Of several logs of the same steps, only the longest is taken: they would count twice."""
    runs = [log.runs[0] for log in joined]
    with_steps = [run for run in runs if not is_traffic(run)]
    logs = sorted(with_steps, key=lambda run: -(run.summary.steps or 0))[:1]
    if not any(run.header.taps for run in logs):
        logs = [run for run in runs if is_traffic(run)][:1] + logs
    return Attachments(contents.folder, documents, contents.screenshots(), logs)


def _could_read(import_map: ImportMap, file: InputFile) -> bool:
    is_table = file.path.suffix.lower() in (".csv", ".tsv")
    return import_map.is_shipped or import_map.is_for_text != (file.is_json or is_table)


def _is_one_run(import_map: ImportMap | None, file: InputFile) -> bool:
    if not import_map:
        return True
    table = import_map.run
    is_split = table.each or table.by or table.begins or table.ends or import_map.steps
    return not import_map.records and (file.is_one_object or not is_split)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]
