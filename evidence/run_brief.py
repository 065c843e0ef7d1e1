"""A run's task, answer and tokens, which a list shows but which take a reading of the run.

A stored run keeps them in its file `brief`. That is only a cache, and can be deleted.
"""

from contextlib import suppress

from msgspec import Struct, convert

from stillframe._core.evidence.analysis.totals import add_known
from stillframe._core.evidence.base.errors import StillframeError
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.files import format_line, read_format_line, write_atomically
from stillframe._core.evidence.store.frames import (
    encode_frame,
    from_msgpack,
    read_frame,
    to_msgpack,
)

_NAME = "brief"


class Brief(Struct, frozen=True):
    """What is not known is None."""

    attempt: Attempt
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def tokens(self) -> int | None:
        return add_known(self.input_tokens, self.output_tokens)


def load_brief(run: Run) -> Brief | None:
    """None unless the run has an intact one. Nothing else of the run is read."""
    if isinstance(run, StoredRun) and run.head.is_finished:
        path = run.folder / _NAME
        with suppress(OSError, StillframeError, ValueError, TypeError), path.open("rb") as file:
            read_format_line(file, _NAME, path)
            return convert(from_msgpack(read_frame(file) or b""), Brief)
    return None


def save_brief(run: StoredRun, brief: Brief) -> None:
    with suppress(OSError, ValueError, OverflowError):  # A store may be read-only, or full.
        data = format_line(_NAME) + encode_frame(to_msgpack(brief))
        write_atomically(run.folder / _NAME, data, durable=False)
