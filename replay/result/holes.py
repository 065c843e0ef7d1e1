"""Compares a text with a recorded one of which parts are hidden."""

import re
from collections.abc import Sequence

from stillframe._core.evidence.bundle.redacted_records import placeholder_for
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.holes import label_class

_CLASSES_OF_MANY_LINES = ("BINARY", "FIELD", "PATTERN", "PRIVATEKEY", "SITE")


class Holes:
    """The holes of a bundle's run. Any other run has none."""

    def __init__(self, run: Run) -> None:
        labels = run.manifest.hidden if isinstance(run, BundleRun) else {}
        long_labels = [label for label in labels if label_class(label) in _CLASSES_OF_MANY_LINES]
        self._any = _compile(list(labels))
        self._long = _compile(long_labels)

    def occur_in(self, recorded: str) -> bool:
        return bool(self._any and self._any.search(recorded))

    def may_hide_lines(self, recorded: str) -> bool:
        """Whether a hole in the text may stand for any number of lines."""
        return bool(self._long and self._long.search(recorded))

    def fit(self, recorded: str, text: str) -> bool:
        """Whether the text is the recorded one, with anything in its holes."""
        first, *rest = self._any.split(recorded) if self._any else [recorded]
        if not rest:
            return text == recorded
        position = len(first)
        for part in rest[:-1]:
            position = text.find(part, position)
            if position < 0:
                return False
            position += len(part)
        return text.startswith(first) and text[position:].endswith(rest[-1])


def _compile(labels: Sequence[str]) -> re.Pattern[str] | None:
    """A pattern for the holes, as events have them and as entries do."""
    if not labels:
        return None
    placeholders = "|".join(re.escape(placeholder_for(label)) for label in labels)
    return re.compile(rf"⟦?(?:{placeholders})(?!\d)(?:[.\d]*⟧)?")
