"""What RUN on a command line stands for."""

from collections.abc import Sequence

from evidence.errors import BadInput
from evidence.run import Run
from evidence.store import Store


def find_runs(store: Store, reference: str) -> Sequence[Run]:
    """One run, or the runs of a series in order."""
    return store.find(reference)


def find_run(store: Store, reference: str) -> Run:
    first, *others = find_runs(store, reference)
    if others:
        raise BadInput(
            f"{reference} is a series of {len(others) + 1} runs. Name one of them, such as "
            f"{reference}/{first.header.position or 1}."
        )
    return first


def is_series(reference: str, runs: Sequence[Run]) -> bool:
    return len(runs) > 1 or runs[0].header.series == reference
