"""Takes out what would count an attempt twice: copies, summaries, test data and lone traffic."""

import filecmp
from collections.abc import Hashable
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.importers.attachments import is_traffic
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.importers.folders.contents import FolderContents, FoundLog, shape_of
from stillframe._core.evidence.importers.input_file import NotALog
from stillframe._core.evidence.importers.origin import record_of

# Two honest tries can write the same few bytes, such as {"task": "login", "passed": true}.
_MIN_TELLING_SIZE = 200
_MIN_SHARED_TASKS = 0.9


class AlreadyCounted(NotALog):
    """A log that was read, and is no further attempt."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} is a file {reason}.")
        self.reason = reason


def drop_summaries(contents: FolderContents) -> None:
    """Beside the results of single runs, a file may sum them up or list them again."""
    singles = [log for log in contents.logs if len(log.runs) == 1]
    below = [it for it in singles if it.kind == "result folder" and it.path != contents.folder]
    own = [log for log in contents.logs if contents.folder in (log.path, log.path.parent)]
    for log in own:
        run = log.runs[0]
        if len(log.runs) > 1:
            if twin := _find_same_table(log, own):
                _drop(contents, log, f"with the same attempts as {twin.path.name}")
            else:
                _drop_repeated_list(contents, log, singles)
        elif len(below) > 1 and log not in below and run.verdict and not _has_task(run):
            _drop(contents, log, "with no task, which may sum up the runs beside it")


def drop_lone_traffic(contents: FolderContents) -> None:
    """Among attempts at tasks, a HAR that belongs to none of them is no attempt."""
    if any(log.kind == "result folder" for log in contents.logs):
        for log in [log for log in contents.logs if all(map(is_traffic, log.runs))]:
            if log.kind == "file":
                _drop(contents, log, "with only traffic, in no run's folder")


def drop_test_data(contents: FolderContents) -> None:
    """A repository's tests have logs too. They count only where it has no others."""
    in_tests = [log for log in contents.logs if log.path.is_relative_to(contents.folder / "tests")]
    if len(in_tests) < len(contents.logs):
        for log in in_tests:
            _drop(contents, log, "among the repository's tests")


def drop_copies(contents: FolderContents) -> None:
    """Keep one of each byte-identical run, the nearest to the top, and note its copies on it."""
    originals: dict[str, list[FoundLog]] = {}
    copies: set[Path] = set()
    for log in sorted(contents.logs, key=lambda log: len(log.path.parts)):
        if not log.runs[0].file:
            continue
        alike = originals.setdefault(log.runs[0].origin.sha256, [])
        original = next((other for other in alike if _is_copy(log, other)), None)
        if original:
            copies.add(log.path)
            run = original.runs[0]
            name = log.path.relative_to(contents.folder).as_posix()
            run.origin = replace(run.origin, copies=(*run.origin.copies, name))
        elif _could_be_told_apart(log):
            alike.append(log)
    contents.logs = [log for log in contents.logs if log.path not in copies]


def _drop_repeated_list(contents: FolderContents, table: FoundLog, singles: list[FoundLog]) -> None:
    """Of a table and the single results of the same tasks, keep the one with more verdicts."""
    listed = [run.attempt.task_id or run.attempt.task for run in table.runs]
    tasks = set(filter(None, listed))
    same = [log for log in singles if not tasks.isdisjoint(_names_of_task(log))]
    known = {name for log in same for name in _names_of_task(log)}
    covers_singles = len(same) >= _MIN_SHARED_TASKS * len(singles)
    is_part_of_singles = len(listed) <= len(same) and known.issuperset(listed)
    if not (same and (covers_singles or is_part_of_singles)):
        return
    same_runs = [log.runs[0] for log in same]
    if len(table.runs) > len(same) or _count_verdicts(table.runs) > _count_verdicts(same_runs):
        for log in same:
            _drop(contents, log, f"whose attempt is also in {table.path.name}")
    else:
        _drop(contents, table, "that lists the attempts beside it again")


def _names_of_task(log: FoundLog) -> set[str | None]:
    """What a table may call the task of a single run."""
    attempt = log.runs[0].attempt
    return {attempt.task_id or log.task_name, attempt.task} - {None}


def _find_same_table(table: FoundLog, beside: list[FoundLog]) -> FoundLog | None:
    """An earlier file with the same name and rows, as `results.csv` is to `results.json`."""

    def rows(log: FoundLog) -> list[tuple[str | None, str | None, bool | None]]:
        return [(it.attempt.task_id, it.attempt.task, it.summary.passed) for it in log.runs]

    earlier = (it for it in beside if it.path < table.path and it.path.stem == table.path.stem)
    return next((other for other in earlier if rows(other) == rows(table)), None)


def _count_verdicts(runs: list[FileRun]) -> int:
    return sum(run.summary.passed is not None for run in runs)


def _drop(contents: FolderContents, log: FoundLog, why: str) -> None:
    contents.logs = [other for other in contents.logs if other is not log]
    file = log.runs[0].file
    path = file.path if file else log.path
    contents.unread[path] = AlreadyCounted(path, why)


def _has_task(run: FileRun) -> bool:
    return bool(run.attempt.task_id or run.attempt.task)


def _could_be_told_apart(log: FoundLog) -> bool:
    run = log.runs[0]
    return _has_task(run) or run.origin.size >= _MIN_TELLING_SIZE or len(log.runs) > 1


def _is_copy(log: FoundLog, original: FoundLog) -> bool:
    """The two have the same bytes in their main files."""
    run, other = log.runs[0], original.runs[0]
    if run.attempt != other.attempt or _other_content(run) != _other_content(other):
        return False
    # A result in the folder of another task is a copy, whatever lies beside it.
    is_in_place = all((run.attempt.task_id or "") in str(it.path) for it in (log, original))
    are_folders = "file" not in (log.kind, original.kind)
    if is_in_place and are_folders and _have_different_files(log.path, original.path):
        return False
    pictures, other_pictures = _picture_sizes(run), _picture_sizes(other)
    if pictures and other_pictures and pictures != other_pictures:
        return False
    names = log.task_name, original.task_name
    is_named_for_task = all((run.attempt.task_id or "?") in name for name in names)
    is_other_try = is_named_for_task and shape_of(names[0]) == shape_of(names[1])
    return not (is_other_try and run.origin.size < _MIN_TELLING_SIZE)


def _have_different_files(folder: Path, other: Path) -> bool:
    """Two tries can get the same verdict in the same words. Their logs then tell them apart."""
    names = [path.name for path in folder.iterdir() if path.is_file() and not path.is_symlink()]
    shared = [name for name in names if (other / name).is_file() and not name.startswith(".")]
    _, different, _ = filecmp.cmpfiles(folder, other, shared, shallow=False)
    return bool(different)


def _other_content(run: FileRun) -> Hashable:
    return jsontext.dumps(record_of(run)), run.origin.joined, run.header.started


def _picture_sizes(run: FileRun) -> list[int]:
    return [path.stat().st_size for path in run.picture_files.values()]
