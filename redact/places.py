"""What is hidden for where it stands in a record, whatever it says."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

import msgspec

from stillframe._core.evidence.datamodel.entries import Entry
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.datamodel.provenance import Provenance
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.seal.values import BODY_KEYS
from stillframe._core.redact.known_values import MASK
from stillframe._core.redact.matching import Secret
from stillframe._core.redact.policy import Policy

Path = tuple[str | int, ...]

FRAME = frozenset(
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


def _is_numbers(value: Any) -> bool:
    return type(value) is list and type(value[0]) in (int, float, list)


def _is_nested(value: Any) -> bool:
    return type(value) in (list, dict)


def _is_hash(value: Any) -> bool:
    return type(value) is str and len(value) == 64 and value.isalnum()


def _is_unmasked(value: Any) -> bool:
    return MASK not in str(value)


_BY_KEY: dict[str, tuple[str, Callable[[Any], bool]]] = {
    key: (rule, applies)
    for rule, applies, keys in [
        ("DERIVED", _is_nested, "logprobs top_logprobs prompt_logprobs completion_probabilities"),
        ("DERIVED", _is_numbers, "tokens token_ids prompt_token_ids input_ids context prompt"),
        ("DERIVED", _is_numbers, "embedding embeddings"),
        ("DERIVED", bool, "etag if-none-match if-match content-md5 content-digest repr-digest"),
        ("DERIVED", bool, "content-length content-range x-amz-content-sha256 obfuscation"),
        ("DERIVED", bool, "digest encodeddatalength datalength headerstext"),
        ("COOKIE", _is_unmasked, "cookie set-cookie authorization proxy-authorization"),
    ]
    for key in keys.split()
}
_HEADERS_ONLY = frozenset({"digest"})  # Ollama gives a model's hash under this key.


def _words(info: Any, seen: set[type]) -> Iterator[str]:
    if isinstance(info, msgspec.inspect.StructType) and info.cls not in seen:
        seen.add(info.cls)
        yield from filter(None, [info.tag_field, str(info.tag or "")])
        for field in info.fields:
            yield field.encode_name
            yield from _words(field.type, seen)
    yield from map(str, getattr(info, "values", ()))
    inner = [getattr(info, name, None) for name in ("item_type", "value_type")]
    for each in filter(None, [*inner, *getattr(info, "types", ())]):
        yield from _words(each, seen)


VOCABULARY = frozenset(
    word
    for kind in (*get_args(Event), *get_args(Entry), Header, Provenance)
    for word in _words(msgspec.inspect.type_info(kind), set())
).union(BODY_KEYS, ["header", "checks", "provenance", "telemetry", "clock", "drawn", "fields"])
"""The format's own words. They are in every bundle, so hiding one would give it away."""


class Places:
    def __init__(self, policy: Policy, *, hides_scripts: bool) -> None:
        self._policy = policy
        self._hides_scripts = hides_scripts and not policy.spares("DERIVED", "scripts")
        self._fields = [field.lower().split(".") for field in policy.fields]
        self.keys = frozenset({*_BY_KEY, "scripts", *(field[-1] for field in self._fields)})
        """No other key, in lower case, needs a look."""

    def secret_at(self, path: Sequence[str], value: Any, is_header: bool = False) -> Secret | None:
        """`path` has the keys down to the value, and no indexes."""
        if value in (None, "", [], {}):
            return None
        if field := self.field_at(path):
            return None if self._policy.spares("FIELD", field) else Secret("FIELD", field)
        if self._hides_scripts and path[-2:-1] == ["scripts"] and _is_hash(value):
            return Secret("DERIVED", "scripts")
        key = path[-1].lower()
        if key not in _BY_KEY or (key in _HEADERS_ONLY and not is_header):
            return None
        rule, applies = _BY_KEY[key]
        return Secret(rule, key) if applies(value) and not self._policy.spares(rule, key) else None

    def field_at(self, path: Sequence[str]) -> str | None:
        for field in self._fields:
            if [key.lower() for key in path[-len(field) :]] == field:
                return ".".join(field)
        return None


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def keys_of(path: Path) -> list[str]:
    return [key for key in path if isinstance(key, str)]
