"""Rules that hide a value for the field that it is in, whatever it says."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.provenance import Provenance
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.seal.parts import Part
from stillframe._core.evidence.seal.values import BODY_KEYS
from stillframe._core.redact.apply.secret_search import CODE_DIGITS, Secret
from stillframe._core.redact.capture.known_values import MASK
from stillframe._core.redact.policy import Policy

JsonPath = tuple[str | int, ...]

STRUCTURAL_FIELDS = frozenset(
    [
        "kind",
        "step",
        "time",
        "seconds",
        "entries",
        "ok",
        "status",
        "by",
        "type",
        "call",
        "stream",
        "topic",
        "ending",
        "code",
        "binary",
        "reset",
        "indent",
        "after",
    ]
)
"""The fields of a record without which it cannot be read. They hold numbers and fixed words."""


def _is_number_list(value: Any) -> bool:
    return type(value) is list and type(value[0]) in (int, float, list)


def _is_nested(value: Any) -> bool:
    return type(value) in (list, dict, Part)


def _is_hash(value: Any) -> bool:
    return type(value) is str and len(value) == 64 and value.isalnum()


def _is_unmasked(value: Any) -> bool:
    return MASK not in str(value)


class _FieldRule(NamedTuple):
    hole_class: str
    applies: Callable[[Any], bool]
    keys: str
    """In lower case, separated by spaces."""


_RULES = [
    _FieldRule(
        "DERIVED", _is_nested, "logprobs top_logprobs prompt_logprobs completion_probabilities"
    ),
    _FieldRule(
        "DERIVED", _is_number_list, "tokens token_ids prompt_token_ids input_ids context prompt"
    ),
    _FieldRule("DERIVED", _is_nested, "logprobsresult"),
    _FieldRule("DERIVED", _is_number_list, "embedding embeddings"),
    _FieldRule(
        "DERIVED", bool, "etag if-none-match if-match content-md5 content-digest repr-digest"
    ),
    _FieldRule("DERIVED", bool, "content-length content-range x-amz-content-sha256 obfuscation"),
    _FieldRule("DERIVED", bool, "digest encodeddatalength datalength headerstext"),
    _FieldRule("COOKIE", _is_unmasked, "cookie set-cookie authorization proxy-authorization"),
]
_RULES_BY_KEY = {key: rule for rule in _RULES for key in rule.keys.split()}
_DIGIT_KEYS = ("text", "value", "v", "name", "nodevalue", "characterdata")
_HEADERS_ONLY = frozenset({"digest"})  # Ollama gives a model's hash under this key.


def _walk_type_words(info: Any, seen: set[type]) -> Iterator[str]:
    """The field names, tags and literal values of a msgspec type, and of the types inside it."""
    if isinstance(info, msgspec.inspect.StructType) and info.cls not in seen:
        seen.add(info.cls)
        yield from filter(None, [info.tag_field, str(info.tag or "")])
        for field in info.fields:
            yield field.encode_name
            yield from _walk_type_words(field.type, seen)
    yield from map(str, getattr(info, "values", ()))
    inner = [getattr(info, name, None) for name in ("item_type", "value_type")]
    for inner_type in filter(None, [*inner, *getattr(info, "types", ())]):
        yield from _walk_type_words(inner_type, seen)


FORMAT_WORDS = frozenset(
    word
    for kind in (*get_args(Event), *get_args(Entry), Header, Provenance)
    for word in _walk_type_words(msgspec.inspect.type_info(kind), set())
).union(BODY_KEYS, ["header", "checks", "provenance", "telemetry", "clock", "drawn", "fields"])
"""The format's own words. They are in every bundle, so hiding one would give it away."""


class FieldRules:
    """The built-in rules for fields, and the `fields` of a policy."""

    def __init__(self, policy: Policy, *, hides_scripts: bool, hides_digits: bool = False) -> None:
        self._policy = policy
        self._hides_scripts = hides_scripts and not policy.spares("DERIVED", "scripts")
        self._fields = [field.lower().split(".") for field in policy.fields]
        self._digit_keys = _DIGIT_KEYS if hides_digits else ()
        own_keys = (field[-1] for field in self._fields)
        self.keys = frozenset({*_RULES_BY_KEY, "scripts", *self._digit_keys, *own_keys})
        """Every key, in lower case, to which a rule can apply."""

    def find_secret(
        self, path: Sequence[str], value: Any, is_header: bool = False
    ) -> Secret | None:
        """What to hide a whole value as, if anything. `path` has keys only, and no indexes."""
        if value in (None, "", [], {}):
            return None
        if field := self.find_policy_field(path):
            return None if self._policy.spares("FIELD", field) else Secret("FIELD", field)
        if self._hides_scripts and path[-2:-1] == ["scripts"] and _is_hash(value):
            return Secret("DERIVED", "scripts")
        key = path[-1].lower()
        if key in self._digit_keys and type(value) is str and len(value) == 1 and value.isdigit():
            return CODE_DIGITS
        if key not in _RULES_BY_KEY or (key in _HEADERS_ONLY and not is_header):
            return None
        rule = _RULES_BY_KEY[key]
        if rule.applies(value) and not self._policy.spares(rule.hole_class, key):
            return Secret(rule.hole_class, key)
        return None

    def find_policy_field(self, path: Sequence[str]) -> str | None:
        """The policy's field that a path ends in."""
        for field in self._fields:
            if [key.lower() for key in path[-len(field) :]] == field:
                return ".".join(field)
        return None


def walk_leaves(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Any]]:
    """Each scalar in a JSON value, with its path."""
    if type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from walk_leaves(item, (*path, key))
    else:
        yield path, value


def drop_indexes(path: JsonPath) -> list[str]:
    return [key for key in path if isinstance(key, str)]
