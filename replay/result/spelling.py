"""Puts a text of a replayed agent's, such as a printed line, as the recording would have it."""

import re
from collections.abc import Callable, Mapping

from stillframe._core.evidence.datamodel.entries import Stated
from stillframe._core.recorder.recording import CredentialFilter


class Speller:
    """`recorded_by_current` has the bound values, the taps' addresses and the agent's folder."""

    def __init__(
        self,
        recorded_by_current: Mapping[str, str],
        scrubber: CredentialFilter,
        is_drawn: Callable[[str], bool],
    ) -> None:
        self.is_drawn = is_drawn
        """Whether a hook saw the agent draw this value."""
        self._recorded = {
            now: old for now, old in recorded_by_current.items() if now and now != old
        }
        self._scrubber = scrubber
        values = "|".join(map(re.escape, sorted(self._recorded, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<!\d)(?:{values})(?!\d)")

    def spellings(self, text: str) -> list[str]:
        """The text with the recorded values in it, and as it is. Both have credentials masked."""
        entry = Stated(body=text.encode(errors="backslashreplace"))
        masked = self._scrubber.scrub_entry(entry).body.decode(errors="backslashreplace")
        if not self._recorded:
            return [masked]
        return [self._pattern.sub(lambda match: self._recorded[match[0]], masked), masked]
