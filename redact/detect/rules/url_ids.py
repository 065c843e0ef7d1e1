"""Finds opaque ids and keys in URLs: a chat's, a session's, a document's."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from urllib.parse import unquote

from stillframe._core.redact.apply.secret_search import UUID
from stillframe._core.redact.detect.plausibility import is_placeholder, looks_random, may_be_random
from stillframe._core.redact.detect.secret_rule import SecretRule

_URL_CHARACTER = r"[^\s\"'<>`\\)\]}|]"
_ABSOLUTE_URL = re.compile(rf"://[^\s\"'<>`\\/?#]*+({_URL_CHARACTER}+)")
_RELATIVE_URL = re.compile(rf"/(?<![^\s\"'(]/)(?!/){_URL_CHARACTER}{{6,}}")
# DevTools names its targets in its addresses. They are handles, as the ids of elements are.
_LOCAL_PATH = re.compile(
    r"/(devtools|json|tmp|var|private|usr|opt|etc|home|root|Users|data|mnt|nix|proc|dev)/"
)
# A parameter, two digits in a segment, or capitals where no word has them. Most URLs have none.
_MAY_HAVE_ID = re.compile(
    r"[=0-9A-Z](?:(?<==)|(?<=\d)[^/#.]*\d|[a-z]{1,2}[A-Z\d]|[A-Z\d][a-z]|(?<=[a-z].)[A-Z\d])"
)
_PARAMETER = re.compile(r"[?&#;]([\w.\[\]-]+)=([^&#;]+)")
_HEX = re.compile(r"(?i)(?=.*\d)(?=.*[a-f])[0-9a-f]{12,}")
_NUMBER = re.compile(r"-?\d{7,}")
_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{4}|\d{6})?")
_SEGMENT_BEFORE_ID = re.compile(
    r"(?i)c|d|u|(chat|conversation|thread|session|channel|room|user|account|invite|share)s?"
)
_PRIVATE_PARAMETER = re.compile(
    r"(?i)(\w*[_-])?([js]?sid|uid|(j|php)?sess(ion)?|chat|conversation|thread|user|account|"
    r"client|token|auth|ticket|nonce)([_-]?id)?"
)
_CREDENTIAL_PARAMETER = re.compile(
    r"(?i)[\w-]*(key|token|secret|signature|credential|hmac|otp)|sig|(auth|oob|reset|invite)?_?code"
    r"|auth|invite|invitation|reset|magic"
)
# Whoever has such a link can use it, so what follows this word in its path is a credential.
_LINK_WORD = re.compile(
    r"(?i)(?<![a-z])(reset|recover|magic|invit(e|ation)|join|verif(y|ication)|confirm(ation)?"
    r"|activat(e|ion)|unsubscribe|token|login|signin|(web)?hooks?|private|secret)s?(?![a-z])"
)
_CATALOGUE_NAME = re.compile(
    r"(?i)(order|invoice|product|item|sku|isbn|dp|track(ing)?|shipment)s?([_-]?(id|no|num(ber)?))?"
)
_MAX_CATALOGUE_NUMBER = 22
_PUBLIC_PARAMETER = re.compile(
    r"(?i)_|t|ts|v|cb|q|query|search|time(stamp)?|date|version|rev|model|commit"
)
_SEGMENT_BEFORE_REVISION = re.compile(r"commits?|blob|tree|raw|resolve|snapshots|compare")
_DATE_OR_SLUG = re.compile(r"[\d-]{8,10}(?<=-\d\d)|([a-z]+-){2,}\d+")


@lru_cache(1)  # Both rules are given the same text in turn.
def _search_urls(text: str) -> dict[str, list[str]]:
    """The values in a text's URLs, by hole class."""
    found: dict[str, list[str]] = {"KEY": [], "ID": []}
    urls = dict.fromkeys([*_ABSOLUTE_URL.findall(text), *_RELATIVE_URL.findall(text)])
    for written in filter(_MAY_HAVE_ID.search, urls):
        if _LOCAL_PATH.match(written) and "?" not in written:
            continue
        url = written.rstrip(".,:;!?")
        if "=" in url:
            for hole_class, value in _find_in_parameters(url):
                found[hole_class].append(value)
        is_link = False
        for previous, segment in pairwise(re.split("[/#?]", _PARAMETER.sub("", url))):
            is_link = is_link or bool(_LINK_WORD.search(previous))
            if is_link and _may_be_credential(segment):
                found["KEY"].append(segment)
            elif identifier := _find_id_in_segment(previous, segment):
                found["ID"].append(identifier)
    return found


def _find_in_parameters(url: str) -> Iterator[tuple[str, str]]:
    is_link = bool(_LINK_WORD.search(url.partition("?")[0]))
    for name, escaped in _PARAMETER.findall(url):
        value = unquote(escaped)
        is_credential = bool(_CREDENTIAL_PARAMETER.fullmatch(name))
        if is_credential and name.lower().endswith(("token", "secret")) and len(value) >= 12:
            if not is_placeholder(value):
                yield "KEY", value
        elif (is_link and may_be_random(value)) or (is_credential and _may_be_credential(value)):
            yield "KEY", value
        elif not _PUBLIC_PARAMETER.fullmatch(name) and not _is_catalogue_number(name, value):
            is_named = len(value) >= 5 and _PRIVATE_PARAMETER.fullmatch(name)
            if (is_named and not value.isalpha()) or _is_opaque(value):
                yield "KEY" if is_credential else "ID", value


def _may_be_credential(value: str) -> bool:
    if re.search(r"\.[a-z]{2,4}\Z", value):  # A file.
        return False
    is_short_code = re.fullmatch(r"(?=.*\d[A-Za-z])(?=.*[A-Za-z]\d)[A-Za-z0-9]{6,}", value)
    return bool(is_short_code) or may_be_random(value)


def _is_catalogue_number(name: str, value: str) -> bool:
    """An order's or a product's number is no secret, unless it is long enough to be a key."""
    return len(value) <= _MAX_CATALOGUE_NUMBER and bool(_CATALOGUE_NAME.fullmatch(name))


def _find_id_in_segment(previous: str, segment: str) -> str | None:
    if len(segment) < 5 or _SEGMENT_BEFORE_REVISION.fullmatch(previous):
        return None
    if _is_catalogue_number(previous, segment):
        return None
    if uuid := UUID.search(segment):
        return uuid[0]
    stem, dot, _ = segment.partition(".")
    if dot:  # A bundler's hash in the name of a script is nobody's id.
        return stem if len(stem) >= 20 and _is_opaque(stem) else None
    if _SEGMENT_BEFORE_ID.fullmatch(previous) and re.fullmatch(
        r"(?=(.*\d){2})[\w-]+", segment, re.ASCII
    ):
        return None if _DATE_OR_SLUG.fullmatch(segment) else segment
    if _is_opaque(segment):
        return segment
    suffix = segment.rpartition("-")[2]
    return suffix if len(suffix) >= 16 and _is_opaque(suffix) else None


def _is_opaque(value: str) -> bool:
    if _NUMBER.fullmatch(value):
        return not _DATE.fullmatch(value)
    if UUID.fullmatch(value) or _HEX.fullmatch(value):
        return True
    return bool(re.fullmatch(r"[\w+/=-]{12,}", value, re.ASCII)) and looks_random(value)


URL_KEYS = SecretRule(
    name="url-key",
    hole_class="KEY",
    find=lambda text: _search_urls(text)["KEY"],
    searches_streams=False,
)
URL_IDS = SecretRule(
    name="url-id",
    hole_class="ID",
    find=lambda text: _search_urls(text)["ID"],
    searches_streams=False,
)
