"""Matching against a bundle, whose requests have holes: a label in place of each hidden value.

The agent may send the label, or a value of its own that fits the hole.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.seal.holes import HOLE, HOLE_CLASSES, label_class
from stillframe._core.redact.apply.matcher import Matcher, Secret
from stillframe._core.replay.match.index import Scope, TrafficIndex
from stillframe._core.replay.match.matcher import Miss, RequestMatcher
from stillframe._core.replay.match.volatile import PATTERN_BY_KIND, Bindings

_LABEL = rf"(?:{'|'.join(HOLE_CLASSES)})[1-9]\d*"
# A gap is a label, or a volatile value as `Bindings.shape` writes it. A label alone in quotes can
# stand for a value of any type.
_GAP = re.compile(rf'("{_LABEL}"|{_LABEL}|<(?:{"|".join(PATTERN_BY_KIND)})>)'.encode())
_JSON_STRING_CONTENT = re.compile(rb'(?:[^"\\\n]|\\.)+')
# Two holes with the same label of these classes need not hide the same value.
_CLASSES_OF_MANY_VALUES = ("DERIVED", "SITE", "FIELD", "COOKIE")
_MAX_CANDIDATES = 32
_MAX_ENTRIES_TO_LOOK_BACK = 50


class BundleMatcher(RequestMatcher):
    def __init__(self, index: TrafficIndex, bindings: Bindings) -> None:
        run = index.run
        assert isinstance(run, BundleRun)
        if partial_traffic := run.describe_partial_traffic():
            raise BadInput(
                f"{run.bundle} has {partial_traffic}, and a replay needs all of a run's traffic. "
                "`show` and `retest` work on a slice."
            )
        super().__init__(index, bindings)
        self._run = run
        self._value_by_label: dict[str, str] = {}

    def explain(self, misses: Sequence[Miss]) -> Iterator[str]:
        """Name the holes that may be why the replay left the recording."""
        request = misses[0].nearest if misses else self.first_pending
        if request is not None and (labels := self._list_labels(request)):
            yield f"The recorded request has holes, which what came does not fit: {labels}."
        earlier = reversed(range(self.index.entry_count if request is None else request))
        for index in islice(earlier, _MAX_ENTRIES_TO_LOOK_BACK):
            if labels := self._list_labels(index):
                yield (
                    f"The last holes before that were {labels}. The agent may need what they hide."
                )
                return

    def _list_labels(self, index: int) -> str:
        labels = HOLE.findall(self._run.entry_json(index).decode(errors="replace"))
        return ", ".join(dict.fromkeys(labels))

    def _find_inexact(self, scope: Scope, text: bytes) -> int | None:
        index = super()._find_inexact(scope, text)
        if index is not None:
            return index
        for candidate, _ in islice(self.pending_requests(scope), _MAX_CANDIDATES):
            template = _GAP.split(self.bindings.shape(self.index.key(candidate).text))
            if fillings := _find_fillings(template, text):
                index = self._find_with_labels(scope, template, fillings)
                if index is not None:
                    return index
        return None

    def _find_with_labels(
        self, scope: Scope, template: list[bytes], fillings: list[bytes]
    ) -> int | None:
        """Put the labels in place of the agent's values, and match that as any other request."""
        parts = template.copy()
        value_by_label = dict(self._value_by_label)
        for position, filling in zip(range(1, len(template), 2), fillings, strict=True):
            gap = template[position]
            label = gap.strip(b'"').decode()
            if label not in self._run.manifest.hidden:
                parts[position] = filling
            elif filling != gap and not _try_fill(label, gap, filling, value_by_label):
                return None
        text = b"".join(parts)
        if self.index.requests_by_text.has(scope, text):
            index = self._find_exact(scope, text)
        else:
            index = super()._find_inexact(scope, text)
        if index is not None:
            for label, value in value_by_label.items() - self._value_by_label.items():
                self.bindings.bind_label(label, value)
            self._value_by_label = value_by_label
        return index


def _find_fillings(template: list[bytes], text: bytes) -> list[bytes] | None:
    """What the text has in each gap, if it fits. A template has fixed text and gaps in turn."""
    if len(template) == 1 or not text.startswith(template[0]) or not text.endswith(template[-1]):
        return None
    fillings = []
    start = len(template[0])
    for fixed in template[2:-1:2]:
        end = text.find(fixed, start + 1)
        if end < 0:
            return None
        fillings.append(text[start:end])
        start = end + len(fixed)
    return [*fillings, text[start : len(text) - len(template[-1])]]


def _try_fill(label: str, gap: bytes, filling: bytes, value_by_label: dict[str, str]) -> bool:
    """Whether a filling can be the hidden value. The first value for each label is remembered."""
    if gap.startswith(b'"'):
        value = jsontext.try_loads(filling)
    elif _JSON_STRING_CONTENT.fullmatch(filling):
        value = jsontext.try_loads(b'"%b"' % filling)
    else:
        return False
    if not isinstance(value, str) or label_class(label) in _CLASSES_OF_MANY_VALUES:
        return value is not None
    known = value_by_label.setdefault(label, value)
    return known == value or _contains(value, known) or _contains(known, value)


def _contains(text: str, value: str) -> bool:
    """Whether the text has the value, in any of the encodings in which it would be hidden."""
    return bool(Matcher([(value, Secret("SECRET", value))]).find_spans(text))
