"""What a run is called in the store that it is copied to. No run is ever replaced or renumbered."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count

from stillframe._core.evidence.store.names import Slot, key


def groups(slots: Iterable[Slot]) -> list[list[Slot]]:
    """Each series, and each run that is in none, oldest first."""
    found: dict[tuple[str, int], list[Slot]] = defaultdict(list)
    # Two who push to a URL at once can both take a place. The later is then another series.
    earlier: dict[tuple[str, str], int] = defaultdict(int)
    for slot in sorted(slots):
        place = slot.series or slot.id, slot.position
        found[place[0], earlier[place]].append(slot)
        earlier[place] += 1
    return list(found.values())


class Names:
    """The runs of the receiving store, with those that are on their way."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self.by_id: dict[str, Slot] = {}
        self._taken: set[str] = set()
        self._places: dict[tuple[str, str], str] = {}
        for slot in slots:
            self.add(slot)

    def add(self, slot: Slot) -> None:
        self.by_id[slot.id] = slot
        self._taken.update((slot.name, slot.series))
        self._places[slot.series, slot.position] = slot.id

    def free(self, name: str) -> str:
        """The name itself, or else the first of NAME-2, NAME-3… that is free. It is then taken."""
        options = (f"{name}-{number}" if number > 1 else name for number in count(1))
        chosen = next(option for option in options if key(option) not in self._taken)
        self._taken.add(key(chosen))
        return chosen

    def home(self, members: list[Slot], series_of: Callable[[Slot], str | None]) -> str | None:
        """The series here that is the same one: it shares a run, and no place holds another."""
        shared = (self.by_id.get(member.id) for member in members)
        for slot in {slot.series: slot for slot in shared if slot and slot.series}.values():
            if all(self._places.get((slot.series, m.position), m.id) == m.id for m in members):
                return series_of(slot)
        return None
