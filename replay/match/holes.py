"""Matching against a bundle, whose requests have holes: a label in place of each hidden value.

The agent may send the label, or a value of its own that fits the hole. Where the value was
typed key by key, it may press any number of keys.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle.redacted_records import placeholder_for
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.seal.holes import HOLE, HOLE_CLASSES, label_class
from stillframe._core.redact.apply.secret_search import Secret, SecretSearch
from stillframe._core.replay.match import hidden_keys
from stillframe._core.replay.match.index import Scope, TrafficIndex
from stillframe._core.replay.match.matcher import Miss, ReplayedCall, RequestMatcher
from stillframe._core.replay.match.remade_pictures import RemadePictures
from stillframe._core.replay.match.request_key import RequestKey
from stillframe._core.replay.match.values.shapes import PATTERN_BY_KIND, to_shape
from stillframe._core.replay.match.volatile import Bindings

_LABEL = rf"(?:{'|'.join(HOLE_CLASSES)})[1-9]\d*"
# A placeholder is a label, or a volatile value as `to_shape` writes it. A label alone in
# quotes can stand for a value of any type.
# In YAML, a hidden number had quotes that its label lacks.
_IN_YAML_QUOTES = rf'(?<=: )\\"{_LABEL}\\"(?=\\n|")'
# An agent may encode a screenshot anew, so any picture can stand for the one pixel of a hidden one.
_PICTURE = re.escape(placeholder_for("BINARY1")[:44]) + r"[\w+/-]+=*"
_SHAPE = f"<(?:{'|'.join(PATTERN_BY_KIND)})>"
_PLACEHOLDER = re.compile(rf'({_PICTURE}|"{_LABEL}"|{_IN_YAML_QUOTES}|{_LABEL}|{_SHAPE})'.encode())
_BASE64 = re.compile(rb"[\w+/-]+=*")
_JSON_STRING_CONTENT = re.compile(rb'(?:[^"\\\n]|\\.)+')
# Two holes with the same label of these classes need not hide the same value.
_CLASSES_OF_MANY_VALUES = ("DERIVED", "SITE", "TAB", "FIELD", "COOKIE")
_MAX_CANDIDATES = 32
_MAX_ENTRIES_TO_LOOK_BACK = 50


class _Typing(NamedTuple):
    """The last hidden key event that the agent has sent."""

    scope: Scope
    entry: int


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
        self._remade_pictures = RemadePictures(run)
        self._value_by_label: dict[str, str] = {}
        self._typing: _Typing | None = None

    def find_extra_answer(self, call: ReplayedCall, key: RequestKey) -> int | None:
        """The agent's value may be longer than the hidden one."""
        typing = self._typing
        if not (typing and typing.scope == call.scope and hidden_keys.is_part_of_character(key)):
            return None
        for index, _ in islice(self.pending_requests(call.scope), 1):
            following = self.index.key(index)
            if hidden_keys.is_hidden(following) or following.text == key.text:
                return None
        return self.index.links(typing.entry).response

    def match_message(self, call: ReplayedCall, key: RequestKey) -> Miss | None:
        if hidden_keys.is_part_of_character(key):
            # It takes the next hidden key's place, even if a later key that is shown is the same.
            for index, _ in islice(self.pending_requests(call.scope), 1):
                recorded = self.index.key(index)
                if hidden_keys.is_hidden(recorded) and recorded.session_id == key.session_id:
                    self._typing = None
                    miss = super().match_message(call, recorded._replace(rpc_id=key.rpc_id))
                    self._typing = _Typing(call.scope, index)
                    return miss
        return super().match_message(call, key)

    def _note_match(self, index: int) -> None:
        """The agent's value may be shorter, so once it goes on, the other keys need not come."""
        if typing := self._typing:
            pending = (earlier for earlier, _ in self.pending_requests(typing.scope))
            for earlier in list(takewhile(lambda earlier: earlier < index, pending)):
                if hidden_keys.is_hidden(self.index.key(earlier)):
                    self._consume(earlier)
            if isinstance(self.index.head(index), Request) or hidden_keys.is_input(
                self.index.key(index)
            ):
                self._typing = None
        super()._note_match(index)

    def explain(self, misses: Sequence[Miss]) -> Iterator[str]:
        """Name the holes that may be why the replay left the recording."""
        request = misses[0].nearest if misses else self.first_pending
        if request is not None and (labels := self._list_labels(request)):
            yield f"The request does not fit the holes in the recorded one: {labels}."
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
        if index is not None or self.bindings.strict:
            return index
        text = self.bindings.to_recorded(text)
        for candidate, _ in islice(self.pending_requests(scope), _MAX_CANDIDATES):
            template = self._make_template(self.index.key(candidate).text)
            if sent_values := _find_sent_values(template, text):
                index = self._find_with_labels(scope, template, sent_values)
                if index is not None:
                    return index
        return None

    def _make_template(self, recorded: bytes) -> list[bytes]:
        template: list[bytes] = []
        for text, picture in self._remade_pictures.split(recorded):
            template += *_PLACEHOLDER.split(to_shape(text)), picture
        return template[:-1]

    def _find_with_labels(
        self, scope: Scope, template: list[bytes], sent_values: list[bytes]
    ) -> int | None:
        """Put the labels in place of the agent's values, and match that as any other request."""
        parts = template.copy()
        value_by_label = dict(self._value_by_label)
        for position, sent_value in zip(range(1, len(template), 2), sent_values, strict=True):
            placeholder = template[position]
            label = placeholder.strip(b'\\"').decode()
            if re.fullmatch(_PICTURE, label) or placeholder in self._remade_pictures:
                if not _BASE64.fullmatch(sent_value):
                    return None
            elif label not in self._run.manifest.hidden:
                parts[position] = sent_value
            elif sent_value != placeholder and not _try_fill(
                label, placeholder, sent_value, value_by_label
            ):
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


def _find_sent_values(template: list[bytes], text: bytes) -> list[bytes] | None:
    """What the text has for each placeholder. A template alternates fixed text and placeholders."""
    if len(template) == 1 or not text.startswith(template[0]) or not text.endswith(template[-1]):
        return None
    sent_values = []
    start = len(template[0])
    texts_between = template[2:-1:2]
    for fixed in texts_between:
        end = text.find(fixed, start + 1)
        if end < 0:
            return None
        sent_values.append(text[start:end])
        start = end + len(fixed)
    return [*sent_values, text[start : len(text) - len(template[-1])]]


def _try_fill(
    label: str, placeholder: bytes, sent_value: bytes, value_by_label: dict[str, str]
) -> bool:
    """Whether a sent value can be the hidden value. The first for each label is remembered."""
    if placeholder.startswith(b"\\"):
        sent_value = sent_value.removeprefix(b'\\"').removesuffix(b'\\"')
    if sent_value == label.encode():
        return True
    if placeholder.startswith(b'"'):
        value = jsontext.try_loads(sent_value)
    elif _JSON_STRING_CONTENT.fullmatch(sent_value):
        value = jsontext.try_loads(b'"%b"' % sent_value)
    else:
        return False
    if not isinstance(value, str) or label_class(label) in _CLASSES_OF_MANY_VALUES:
        return value is not None
    known = value_by_label.setdefault(label, value)
    return known == value or _contains(value, known) or _contains(known, value)


def _contains(text: str, value: str) -> bool:
    """Whether the text has the value, in any of the encodings in which it would be hidden."""
    return bool(SecretSearch([(value, Secret("SECRET", value))]).find_spans(text))
