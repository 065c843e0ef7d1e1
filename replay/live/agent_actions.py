"""What the agent did in a recorded run, which tells its own values from those of a page."""

from bisect import bisect
from functools import cached_property

from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.holes import HOLE
from stillframe._core.redact.detect import typed_passwords

# A shorter value is in some typed text by chance.
_MIN_TYPED_LENGTH = 6


class AgentActions:
    """The run is read only when something is asked."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def has_acted_between(self, first_entry: int, last_entry: int) -> bool:
        """With no effect at all, as in an archive, nothing shows that nobody acted."""
        entries = self._entries
        return not entries or bisect(entries, first_entry) != bisect(entries, last_entry)

    def has_typed(self, value: bytes) -> bool:
        """Whether it is in a text, an address or a script that the agent gave to the browser."""
        return len(value) >= _MIN_TYPED_LENGTH and value.lower() in self._typed

    @cached_property
    def passwords(self) -> set[str]:
        """Empty if the run does not show them, as a bundle does not."""
        found = set(typed_passwords.find_in_run(self._run))
        return set() if any(map(HOLE.search, found)) else found

    @cached_property
    def _effects(self) -> list[Effect]:
        return [event for event in self._run.events() if isinstance(event, Effect)]

    @cached_property
    def _entries(self) -> list[int]:
        return sorted(effect.entries[0] for effect in self._effects if effect.entries)

    @cached_property
    def _typed(self) -> bytes:
        """Joined with nothing between, since an agent may type one key at a time."""
        text = "".join(effect.value or "" for effect in self._effects)
        return text.lower().encode(errors="replace")
