"""The file `steps` in the folder of a long run. It is only a cache, and can be deleted.

It is used while the dialects that made it are unchanged, so better ones still improve old runs.
"""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import zstandard

from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.base.free_heap import return_free_heap
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.events import Event, Step
from stillframe._core.evidence.datamodel.steps import group_into_steps
from stillframe._core.evidence.run import Run, Summary
from stillframe._core.evidence.step_index.step_file import StepPlace, StepReader, StepWriter
from stillframe._core.evidence.step_index.summary import StepSummary, summarize_step
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.files import format_line, read_format_line, write_atomically
from stillframe._core.evidence.store.frames import (
    encode_frame,
    from_msgpack,
    read_frame,
    scan_frames,
    to_msgpack,
)
from stillframe._core.evidence.store.packed_events import PackedJson

_NAME = "steps"
# A run with fewer steps is read from its start in a moment.
_MIN_STEPS = 16
_MIN_TRAFFIC_SIZE = 1 << 18
_MIN_BLOBS = 32
_CODE_FOLDERS = "datamodel", "decisions", "dialects", "step_index"


class _Table(NamedTuple):
    run_id: str
    code: bytes
    summaries: list[StepSummary]
    places: list[StepPlace]
    parts: list[PackedJson]


class StoredSteps(NamedTuple):
    summaries: list[StepSummary]
    places: list[StepPlace]
    reader: StepReader


@contextmanager
def open_steps(run: Run) -> Iterator[StoredSteps | None]:
    """None unless the run has an index that is intact, and has the events that it gives now."""
    file = steps = None
    if isinstance(run, StoredRun) and run.head.is_finished and not run.has_custom_events():
        with suppress(OSError, StillframeError, ValueError, TypeError, zstandard.ZstdError):
            file = (run.folder / _NAME).open("rb")
            steps = _read(run, file)
    try:
        yield steps
    finally:
        if file:
            file.close()


def find_step(run: Run, number: int) -> Step | None:
    """The step of this number, if the run's index has it."""
    with open_steps(run) as steps:
        if steps:
            for summary, place in zip(steps.summaries, steps.places, strict=True):
                if summary.number == number:
                    return steps.reader.load(place)
    return None


def read_steps(run: Run) -> Iterator[Step]:
    """The run's steps. They come from its index, unless there is damage for them to show."""
    with open_steps(run) as steps:
        if steps and isinstance(run, StoredRun) and run.is_intact():
            yield from map(steps.reader.load, steps.places)
        else:
            yield from run.steps()


def is_long(summary: Summary) -> bool:
    return (summary.steps or 0) >= _MIN_STEPS


def is_worth_indexing(run: StoredRun) -> bool:
    if run.head.is_finished and not is_long(run.summary):
        return False
    if run.journal_path.stat().st_size > _MIN_TRAFFIC_SIZE:
        return True
    return len({use.address for use in run.blob_uses()}) > _MIN_BLOBS


def index_steps(run: StoredRun) -> None:
    if is_worth_indexing(run):
        deque(read_and_index(run), maxlen=0)


def read_and_index(run: StoredRun) -> Iterator[Event]:
    """The run's built-in events. Once all have been taken, a long run has its index."""
    events = run.built_in_events()
    unread = deque[Event]()

    def keep(event: Event) -> Event:
        unread.append(event)
        return event

    try:
        if is_worth_indexing(run):
            return_free_heap()  # The thread that recorded the prompts is done with them.
            with tempfile.TemporaryFile(dir=run.folder) as file:
                writer = StepWriter(run, file)
                summaries: list[StepSummary] = []
                places = []
                for step in group_into_steps(map(keep, events)):
                    previous = summaries[-1] if summaries else None
                    summaries.append(summarize_step(step, len(summaries), previous))
                    places.append(writer.add(step))
                    yield from (unread.popleft() for _ in range(len(unread)))
                save_steps(run, summaries, places, writer)
    except OSError:  # A full disk must not cost the run its outcome.
        logger.debug("The steps were not indexed", exc_info=True)
    yield from chain(unread, events)


def save_steps(
    run: StoredRun, summaries: Sequence[StepSummary], places: list[StepPlace], writer: StepWriter
) -> None:
    """`writer` must have the run's built-in events."""
    if len(summaries) < _MIN_STEPS:
        return
    writer.flush()
    table = _Table(run.header.id, _hash_code(), list(summaries), places, writer.parts)
    start = format_line(_NAME) + encode_frame(zstandard.compress(to_msgpack(table), 3))
    writer.file.seek(0)
    batches = iter(partial(writer.file.read, 1 << 20), b"")
    write_atomically(run.folder / _NAME, chain([start], batches), durable=False)


def _read(run: StoredRun, file: BinaryIO) -> StoredSteps | None:
    read_format_line(file, _NAME, run.folder / _NAME)
    table = msgspec.convert(from_msgpack(zstandard.decompress(read_frame(file) or b"")), _Table)
    if (table.run_id, table.code) != (run.header.id, _hash_code()):
        return None
    batches = []
    for offset, payload in scan_frames(file):
        if payload is None:
            return None
        batches.append((offset, file.tell() - offset))
    if len(batches) <= table.places[-1].batch:
        return None
    return StoredSteps(table.summaries, table.places, StepReader(run, file, batches, table.parts))


@cache
def _hash_code() -> bytes:
    package = Path(__file__).parents[1]
    paths = sorted(path for name in _CODE_FOLDERS for path in (package / name).rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in paths)).digest()
