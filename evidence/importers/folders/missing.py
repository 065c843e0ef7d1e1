"""Adds the attempts that left no result. They are known by their likeness to those that did.

Without them, the runs that crashed would drop out of the pass rate.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.attachments import Attachments
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.importers.folders.contents import FolderContents, FoundLog, shape_of
from stillframe._core.evidence.importers.folders.one_run import attachments_of, find_joinable
from stillframe._core.evidence.importers.input_file import NotALog
from stillframe._core.evidence.importers.log_reader import LogReader, open_file
from stillframe._core.evidence.importers.mapped.fields import have_like_fields
from stillframe._core.evidence.importers.origin import record_of


def add_folders_without_results(siblings: Collection[FolderContents], reader: LogReader) -> None:
    """Make a run of each folder that is like those of its siblings that are runs."""
    runs = [(it, log) for it in siblings if (log := it.own_run)]
    models = [(it, log) for it, log in runs if log.kind == "result folder"] or runs
    if not models:
        return
    shapes = {shape_of(it.folder.name) for it, _ in models}
    times_named = Counter(name for it, _ in models for name in it.names)
    usual_names = {name for name, times in times_named.items() if 2 * times >= len(models)}
    model = models[0][1]
    for contents in siblings:
        if any(log.kind == model.kind or len(log.runs) > 1 for log in contents.logs):
            continue
        shape = shape_of(contents.folder.name)
        has_like_name = shape in shapes and "#" in shape
        if has_like_name or have_like_fields(usual_names, contents.names):
            _add_folder(contents, model, reader)


def add_tasks_without_results(contents: FolderContents, reader: LogReader) -> None:
    """Where every try at a task crashed, they are like the tries at the other tasks."""
    tries = [it for task in contents.children for it in task.children]
    models = [(it, log) for it in tries if (log := it.own_run) and log.runs[0].file]
    shapes = {shape_of(it.folder.name) for it, _ in models}
    names = {name for it, _ in models for name in it.names}
    for task in (it for it in contents.children if not it.logs):
        for attempt in task.children:
            # A name such as `1` is common, so a folder of something else must not count.
            has_like_files = have_like_fields(names, attempt.names) or not (
                attempt.names or attempt.pictures
            )
            if has_like_files and shape_of(attempt.folder.name) in shapes:
                _add_folder(attempt, models[0][1], reader)
                task.logs += attempt.logs
                task.unread.pop(attempt.folder / models[0][1].runs[0].origin.file, None)


def add_files_without_results(contents: FolderContents, reader: LogReader) -> None:
    """Make a run of each unread file that is like the files beside it that hold one run each."""
    logs = [it for it in contents.logs if it.kind == "file" and it.path.parent == contents.folder]
    models = {log.path.suffix: log.runs[0] for log in logs}
    for log in logs:
        if len(log.runs) > 1:
            models.pop(log.path.suffix, None)
    for path, error in list(contents.unread.items()):
        model = models.get(path.suffix)
        if not model or path.parent != contents.folder:
            continue
        if not isinstance(error, NotALog) or _has_like_record(path, model):
            del contents.unread[path]
            run = _read_what_there_is(path, Attachments(path.parent), error, model, reader)
            contents.logs.append(FoundLog(path, [run]))


def _add_folder(contents: FolderContents, model: FoundLog, reader: LogReader) -> None:
    joined = find_joinable(contents)
    if contents.logs and not joined:
        return
    attachments = attachments_of(contents, joined, {})
    path = contents.folder / model.runs[0].origin.file
    error = contents.unread.pop(path, None)
    run = _read_what_there_is(path, attachments, error, model.runs[0], reader)
    contents.set_own_run(FoundLog(contents.folder, [run], model.kind), joined)


def _read_what_there_is(
    path: Path, attachments: Attachments, error: BadInput | None, model: FileRun, reader: LogReader
) -> FileRun:
    """A result that only lacks its verdict still has a task and an answer."""
    if isinstance(error, NotALog):
        with suppress(BadInput), open_file(path) as file:
            return reader.read(file, attachments, known="like a log")[0]
    return reader.empty_run(model.origin.format, attachments, error)


def _has_like_record(path: Path, model: FileRun) -> bool:
    record = record_of(model)
    with suppress(BadInput), open_file(path) as file:
        if not file.is_json:  # It may have been cut off just after its first brace.
            return file.head.strip() == b"{"
        is_record = file.is_one_object and isinstance(record, dict)
        return is_record and have_like_fields(record, file.first_record)
    return False
