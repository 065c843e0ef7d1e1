"""Replaying a bundle: a label stands in for each hidden value, and an agent may send its own."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.seal.holes import CLASSES, HOLE, class_of
from stillframe._core.redact.matching import Matcher, Secret
from stillframe._core.replay.index import Index, Scope
from stillframe._core.replay.tape import Miss, Tape
from stillframe._core.replay.volatile import Binding, Bindings

_LABEL = rf"(?:{'|'.join(CLASSES)})[1-9]\d*"
# A label alone in quotes can stand for a value of any type. `<uuid>` is as `Bindings.shape` has it.
_GAP = re.compile(rf'("{_LABEL}"|{_LABEL}|<(?:boundary|path|cachebuster|uuid|id|time)>)'.encode())
_IN_ONE_STRING = re.compile(rb'(?:[^"\\\n]|\\.)+')
_PLAIN = re.compile(rb"[\w@./:~-]+")
_MOST_TRIED = 32


class LabelledTape(Tape):
    def __init__(self, index: Index, bindings: Bindings) -> None:
        run = index.run
        assert isinstance(run, BundleRun)
        if run.left_out:
            raise BadInput(
                f"{run.bundle} has {run.left_out}, and a replay needs all of a run's traffic. "
                "`show` and `retest` work on a slice."
            )
        super().__init__(index, bindings)
        self._run = run
        self._values: dict[str, str] = {}

    def notes(self, misses: Sequence[Miss]) -> Iterator[str]:
        """Which holes may be why the replay left the recording."""
        at = misses[0].nearest if misses else self.awaited
        if at is not None and (labels := self._labels_in(at)):
            yield f"The recorded request has holes, which what came does not fit: {labels}."
        recent = reversed(range(self.index.entry_count if at is None else at))
        if given := next(filter(None, map(self._labels_in, islice(recent, 50))), None):
            yield f"The last holes before that were {given}. The agent may need what they hide."

    def _labels_in(self, index: int) -> str:
        return ", ".join(
            dict.fromkeys(HOLE.findall(self._run.line(index).decode(errors="replace")))
        )

    def _match_volatile(self, scope: Scope, text: bytes) -> int | None:
        if (index := super()._match_volatile(scope, text)) is not None:
            return index
        for candidate, _ in islice(self.unasked(scope), _MOST_TRIED):
            parts = _GAP.split(self.bindings.shape(self.index.question(candidate).text))
            fillings = _fillings(parts, text)
            if fillings and (index := self._try(scope, parts, fillings)) is not None:
                return index
        return None

    def _try(self, scope: Scope, parts: list[bytes], fillings: list[bytes]) -> int | None:
        """Put the labels back, and match that as any other request."""
        guess, values = parts.copy(), dict(self._values)
        for place, filling in zip(range(1, len(parts), 2), fillings, strict=True):
            label = parts[place].strip(b'"').decode()
            if label not in self._run.manifest.hidden:
                guess[place] = filling
            elif filling != parts[place] and not _fits(label, parts[place], filling, values):
                return None
        text = b"".join(guess)
        is_known = self.index.by_text.has(scope, text)
        index = (self._match_exactly if is_known else super()._match_volatile)(scope, text)
        if index is None:
            return None
        for label, value in values.items() - self._values.items():
            # The value is the user's secret, so it is not listed.
            self.bindings.made[Binding("hidden", label, "value that the agent sent")] = None
            if _PLAIN.fullmatch(plain := value.encode(errors="replace")):  # It needs no escaping.
                self.bindings.labels[label.encode()] = plain
        self._values = values
        return index


def _fillings(parts: list[bytes], text: bytes) -> list[bytes] | None:
    """What the text has in each gap. `parts` has fixed text and gaps in turn."""
    if len(parts) == 1 or not text.startswith(parts[0]) or not text.endswith(parts[-1]):
        return None
    fillings, at = [], len(parts[0])
    for fixed in parts[2:-1:2]:
        if (end := text.find(fixed, at + 1)) < 0:
            return None
        fillings.append(text[at:end])
        at = end + len(fixed)
    return [*fillings, text[at : len(text) - len(parts[-1])]]


def _fits(label: str, gap: bytes, filling: bytes, values: dict[str, str]) -> bool:
    """Whether this can be the hidden value, given what was sent for that label before."""
    if gap.startswith(b'"'):
        value = jsontext.try_loads(filling)
    else:
        value = _IN_ONE_STRING.fullmatch(filling) and jsontext.try_loads(b'"%b"' % filling)
    if type(value) is not str or class_of(label) in ("DERIVED", "SITE", "FIELD", "COOKIE"):
        return value is not None  # Such a label does not claim that its holes are equal.
    known = values.setdefault(label, value)
    return known == value or _holds(value, known) or _holds(known, value)


def _holds(text: str, value: str) -> bool:
    return bool(Matcher([(value, Secret("SECRET", value))]).spans(text))
