"""Choosing names for copied runs in the target store. No run is ever replaced or renumbered."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from stillframe._core.evidence.base.naming import free_name
from stillframe._core.evidence.store.names import FolderName, hash_name


def group_by_series(folders: Iterable[FolderName]) -> list[list[FolderName]]:
    """The runs of each series, and by itself each run that is in none, oldest first."""
    groups: dict[tuple[str, int], list[FolderName]] = defaultdict(list)
    # Two who push to a URL at once can both take a position. The later is then another series.
    times_taken = Counter[tuple[str, str]]()
    for folder in sorted(folders):
        series = folder.series_hash or folder.id
        groups[series, times_taken[series, folder.position]].append(folder)
        times_taken[series, folder.position] += 1
    return list(groups.values())


class TargetNames:
    """The ids, names and positions in use in the target store, with those of runs on their way."""

    def __init__(self, folders: Iterable[FolderName]) -> None:
        self.by_id: dict[str, FolderName] = {}
        self._taken_hashes: set[str] = set()
        self._id_by_position: dict[tuple[str, str], str] = {}
        for folder in folders:
            self.add(folder)

    def add(self, folder: FolderName) -> None:
        self.by_id[folder.id] = folder
        self._taken_hashes.update((folder.name_hash, folder.series_hash))
        self._id_by_position[folder.series_hash, folder.position] = folder.id

    def reserve(self, name: str) -> str:
        """Take the name itself, or else the first of NAME-2, NAME-3… that is free."""
        chosen = free_name(name, lambda candidate: hash_name(candidate) in self._taken_hashes)
        self._taken_hashes.add(hash_name(chosen))
        return chosen

    def find_same_series(self, members: list[FolderName]) -> FolderName | None:
        """A run of the target's series that is the same as the series of these members.

        Two series are the same if they share a run, and no position holds two different runs.
        """
        shared = (self.by_id.get(member.id) for member in members)
        candidates = {run.series_hash: run for run in shared if run and run.series_hash}
        for series, run in candidates.items():
            if all(
                self._id_by_position.get((series, member.position), member.id) == member.id
                for member in members
            ):
                return run
        return None
