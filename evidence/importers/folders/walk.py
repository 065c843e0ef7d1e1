"""Visits a folder and those below it, and reads every file that could be a log."""

import os
import re
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.attachments import is_picture, may_hold_screenshots
from stillframe._core.evidence.importers.folders import missing, repeats
from stillframe._core.evidence.importers.folders.contents import FolderContents, FoundLog
from stillframe._core.evidence.importers.folders.one_run import MAX_FILES, SmallFolder
from stillframe._core.evidence.importers.input_file import NotALog
from stillframe._core.evidence.importers.log_reader import LogReader, open_file

_SKIPPED_FOLDERS = re.compile(r"\..*|node_modules|__pycache__|__MACOSX|venv|site-packages")
_NEVER_A_LOG = re.compile(
    r"(?i)\..*|(?:licen[cs]e|copying|notice|readme|changelog|makefile|dockerfile|sha256sums)\b.*"
    r"|(?:package|package-lock|tsconfig)\.json|requirements.*\.txt"
    r"|.*\.(?:md|rst|toml|ini|cfg|lock|py[ci]?|ipynb|sh|bat|[jt]sx?|[cm]js|php|rb|go|rs|java|c|h"
    r"|css|html?|xml|svg|ico|pdf|xlsx?|docx?|mp4|webm|mov|sig|sha256|(?:pkl|pickle)(?:\.gz)?)"
)
_DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv")


def read_folder(folder: Path, reader: LogReader) -> FolderContents:
    """Links are not followed, so that a stranger's folder cannot bring in files from outside it."""
    contents = _visit(folder, reader)
    repeats.drop_test_data(contents)
    repeats.drop_lone_traffic(contents)
    repeats.drop_copies(contents)
    # An empty `stderr.txt` is no damage.
    contents.unread = {
        path: error
        for path, error in contents.unread.items()
        if path.suffix in _DATA_SUFFIXES or not path.is_file() or path.stat().st_size
    }
    contents.logs.sort(key=lambda log: [_natural_order(part) for part in log.path.parts])
    for log in contents.logs:
        _note_place(log, folder)
    return contents


def explain_no_logs(contents: FolderContents) -> BadInput:
    """The error of the file that is most likely to have been meant."""
    if not contents.unread:
        return NotALog(f"{contents.folder} holds no log. Name a folder that does.")
    times_named = Counter(path.name for path in contents.unread)

    def likelihood(path: Path) -> tuple[bool, int, bool, bool]:
        error = contents.unread[path]
        has_verdict = "--passed" in str(error) or not isinstance(error, NotALog)
        return (
            path.suffix in _DATA_SUFFIXES,
            times_named[path.name],
            has_verdict,
            "result" in str(path),
        )

    error = contents.unread[max(contents.unread, key=likelihood)]
    error.args = (f"No file in {contents.folder} was read as a log. {error}",)
    return error


def _visit(folder: Path, reader: LogReader) -> FolderContents:
    contents = FolderContents(folder)
    entries = []
    with contents.keeping_error(folder), os.scandir(folder) as scan:
        entries = sorted(scan, key=lambda entry: entry.name)
    contents.children = children = [
        _visit(folder / entry.name, reader)
        for entry in entries
        if entry.is_dir(follow_symlinks=False) and not _SKIPPED_FOLDERS.fullmatch(entry.name)
    ]
    missing.add_folders_without_results(children, reader)
    missing.add_tasks_without_results(contents, reader)
    for child in children:
        name = child.folder.name
        contents.names.add(name)
        contents.logs += child.logs
        contents.unread |= child.unread
        if may_hold_screenshots(name):
            contents.pictures += (f"{name}/{picture}" for picture in child.pictures)
    names = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    contents.pictures += filter(is_picture, names)
    names = [name for name in names if not is_picture(name)]
    if names:
        _read_files(contents, names, reader)
    return contents


def _read_files(contents: FolderContents, names: list[str], reader: LogReader) -> None:
    paths = [contents.folder / name for name in names if not _NEVER_A_LOG.fullmatch(name)]
    contents.names.update(path.name for path in paths)
    if len(paths) <= MAX_FILES:
        with ExitStack() as stack:
            files = []
            for path in paths:
                with contents.keeping_error(path):
                    files.append(stack.enter_context(open_file(path)))
            SmallFolder(reader, contents, names, files).read()
    elif not (reader.map and reader.map.folder):
        for path in paths:
            with contents.keeping_error(path), open_file(path) as file:
                contents.logs.append(FoundLog(path, reader.read(file)))
    missing.add_files_without_results(contents, reader)
    repeats.drop_summaries(contents)


def _note_place(log: FoundLog, root: Path) -> None:
    """Give each run its path. A run that says nothing of its task is known by its name."""
    for run in log.runs:
        run.origin = replace(run.origin, path=log.path.relative_to(root).as_posix())
        is_named_by_prompt = log.kind == "file" and "prompts" not in run.origin.lacks
        has_task = run.attempt.task_id or (log.kind == "file" and run.attempt.task)
        if len(log.runs) == 1 and not (has_task or is_named_by_prompt):
            run.attempt = replace(
                run.attempt, task_id=log._replace(path=log.path.absolute()).task_name
            )


def _natural_order(name: str) -> list[tuple[int, int | str]]:
    """So that run 9 comes before run 10. A hash is left in the order of its characters."""
    if re.fullmatch("[0-9a-f]{16,}.*", name):
        return [(1, name)]
    parts = re.split(r"(\d{1,18})", name)
    return [(0, int(part)) if index % 2 else (1, part) for index, part in enumerate(parts)]
