"""Opaque ids in URLs: a chat's, a session's, a document's."""

import re
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote

_REST = r"[^\s\"'<>`\\)\]}|]"
_ABSOLUTE = re.compile(rf"://[^\s\"'<>`\\/?#]*+({_REST}+)")
_RELATIVE = re.compile(rf"/(?<![^\s\"'(]/)(?!/){_REST}{{6,}}")
# DevTools names its targets in its addresses. They are handles, as the ids of elements are.
_LOCAL = re.compile(
    r"/(devtools|json|tmp|var|private|usr|opt|etc|home|root|Users|data|mnt|nix|proc|dev)/"
)
_PARAMETER = re.compile(r"[?&#;]([\w.\[\]-]+)=([^&#;]+)")
UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEX = re.compile(r"(?i)(?=.*\d)(?=.*[a-f])[0-9a-f]{12,}")
_NUMBER = re.compile(r"-?\d{7,}")
_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?")
_OWNER = re.compile(
    r"(?i)c|d|u|(chat|conversation|thread|session|channel|room|user|account|order|invite|share)s?"
)
_PRIVATE = re.compile(
    r"(?i)(\w*[_-])?([js]?sid|uid|(j|php)?sess(ion)?|chat|conversation|thread|user|account|"
    r"client|order|token|auth|ticket|nonce)([_-]?id)?"
)
_CREDENTIAL = re.compile(r"(?i)\w*(key|token|secret|signature)|sig")
_PUBLIC = re.compile(r"(?i)_|t|ts|v|cb|q|query|search|time(stamp)?|date|version|rev|model|commit")
_REVISION = re.compile(r"commits?|blob|tree|raw|resolve|snapshots|compare")
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


def ids_in(text: str) -> Iterator[tuple[str, str]]:
    """Each id, after the name of its rule."""
    for url in dict.fromkeys([*_ABSOLUTE.findall(text), *_RELATIVE.findall(text)]):
        if _LOCAL.match(url) and "?" not in url:
            continue
        for name, value in _PARAMETER.findall(url := url.rstrip(".,:;!?")):
            value = unquote(value)
            named = len(value) >= 5 and _PRIVATE.fullmatch(name) and not value.isalpha()
            if not _PUBLIC.fullmatch(name) and (named or is_opaque(value)):
                yield "KEY" if _CREDENTIAL.fullmatch(name) else "ID", value
        for before, segment in pairwise(re.split("[/#?]", _PARAMETER.sub("", url))):
            if found := _id_in(before, segment):
                yield "ID", found


def _id_in(before: str, segment: str) -> str | None:
    if len(segment) < 5 or _REVISION.fullmatch(before):
        return None
    if found := UUID.search(segment):
        return found[0]
    stem, dot, _ = segment.partition(".")
    if dot:  # A bundler's hash in the name of a script is nobody's id.
        return stem if len(stem) >= 20 and is_opaque(stem) else None
    if _OWNER.fullmatch(before) and re.fullmatch(r"(?=(.*\d){2})[\w-]+", segment, re.ASCII):
        return None if re.fullmatch(r"[\d-]{8,10}(?<=-\d\d)|([a-z]+-){2,}\d+", segment) else segment
    if is_opaque(segment):
        return segment
    last = segment.rpartition("-")[2]
    return last if len(last) >= 16 and is_opaque(last) else None


def is_opaque(value: str) -> bool:
    if _NUMBER.fullmatch(value):
        return not _DATE.fullmatch(value)
    if UUID.fullmatch(value) or _HEX.fullmatch(value):
        return True
    return bool(re.fullmatch(r"[\w+/=-]{12,}", value, re.ASCII)) and is_random(value)


def is_random(value: str) -> bool:
    """Whether letters and digits follow each other as they do in no name or version."""
    longest = max(re.split(r"[\W_]+", value), key=len)
    if len(longest) < min(10, len(value) // 2) or len(longest) < 8:
        return False
    changes = len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", longest))
    if longest.islower() or longest.isupper():
        return changes >= 3
    in_words = sum(map(len, _WORDS.findall(longest))) / len(longest)
    return changes >= 4 or in_words < (0.7 if changes else 0.5)
