"""What frozen pages lacked in one replay, and what that means for its verdict."""

import re
from collections.abc import Callable, Sequence

from stillframe._core.evidence.base.text import count, one_line
from stillframe._core.replay.match.request_key import RequestKey, key_fields

# Chromium does not show DevTools the bytes of a file that a form uploads.
_UNSEEN_FILE = re.compile(rb"(?m)^(&[^\n;=]*);filename=.+\n\1=$")
_MAX_NAMED_FIELDS = 5


class Gaps:
    def __init__(self) -> None:
        self.on_leave: Callable[[str], None] = lambda reason: None
        """Told at once when the run has left the recording, however it ends."""
        self.on_doubt: Callable[[str], None] = lambda what: None
        self.left: str | None = None
        self.missing: dict[str, str | None] = {}
        """All else that was lacking. What could have mattered has a sentence that says why."""
        self.unsettled: dict[bytes, str] = {}
        """By key, each PUT or autosave that was not recorded. A later one may replace it."""
        self.unchecked: dict[str, None] = {}
        """An ordered set of what was taken on trust."""

    def leave(self, reason: str) -> None:
        reason = next(iter(self.unsettled.values()), reason)  # What followed is its consequence.
        self.left = self.left or reason
        self.on_leave(reason)

    def lack(self, what: str, reason: str | None) -> None:
        """Give a reason, as a sentence, unless the lack cannot have mattered."""
        self.missing[what] = self.missing.get(what) or reason

    def doubt(self, what: str) -> None:
        if what not in self.unchecked:
            self.unchecked[what] = None
            self.on_doubt(what)

    def off_recording_reason(self, *, has_passed: bool) -> str | None:
        """Why a run that has ended has no verdict, if it has none."""
        if reason := self.left or next(iter(self.unsettled.values()), None):
            return reason
        reasons = [reason for reason in self.missing.values() if reason]
        if has_passed or not reasons:
            return None
        lacked = count(len(reasons), "thing")
        return (
            f"it did not pass, but its pages lacked {lacked} that could have mattered. {reasons[0]}"
        )


def has_unseen_file(key: bytes) -> bool:
    return bool(_UNSEEN_FILE.search(key))


def describe_other_values(recorded: bytes, now: bytes, secret_names: Sequence[str]) -> str:
    """The names of the fields in which two keys differ. The values may be private."""
    old, new = (key_fields(RequestKey("", key)) for key in (recorded, now))
    names = [name.lstrip("?&") for name in old | new if old.get(name) != new.get(name)]
    names = [name for name in names if not name.isdecimal()]  # A bare time is a cache-buster.
    names = list(dict.fromkeys([*secret_names, *names])) or ["body"]
    return one_line(", ".join(names[:_MAX_NAMED_FIELDS]), 200)
