"""Hides the start of a secret, which a browser reports after each key while it is being typed."""

import re
from collections.abc import Mapping

from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.field_rules import drop_indexes, walk_leaves
from stillframe._core.redact.apply.redactor import Covers
from stillframe._core.redact.apply.secret_search import Secret

_KEYS_OF_FIELD_TEXT = ("characterData", "nodeValue", "value", "text", "v", "s", "strings")
_KEY_EVENT = ("json", "params")
_MAX_DISTANCE = 32
_SEPARATORS = re.compile(r"[\s-]")


def find_covers(index: int, entry: JsonObject, others: Mapping[int, Covers]) -> Covers:
    """`others` are the run's covers by the index of their record, with those of hidden keys."""
    if entry.get("by") != "service":
        return {}
    recent = (others.get(index - back, {}).get(_KEY_EVENT) for back in range(1, _MAX_DISTANCE))
    secret = next((cover for cover in recent if type(cover) is Secret), None)
    if not secret:
        return {}
    whole = _SEPARATORS.sub("", secret.value)  # The page may have grouped its digits.
    covers: Covers = {}
    for path, text in walk_leaves(entry.get("json"), ("json",)):
        if type(text) is not str or (key := drop_indexes(path)[-1]) not in _KEYS_OF_FIELD_TEXT:
            continue
        start = _SEPARATORS.sub("", text)
        # In a table of strings, a single digit is a style too.
        if whole.startswith(start) and len(start) > (key == "strings"):
            covers[path] = secret
    return covers
