"""Credentials: forwarded by a tap, and taken out of everything before it is stored."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from evidence import jsontext
from evidence.entries import PAGES, Entry, Headers, Message, Reply, Request
from evidence.run import Header

MASK = "REDACTED"

_ENDINGS = (
    "authorization|api[-_]?key|(?:access|secret|subscription|private)[-_]?key|token|secret"
    "|passw(?:or)?d|credentials?|bearer"
)
# These tokens say which page is meant, or belong to a tokenizer. They grant nothing.
_HARMLESS = r"(?![\w-]*(?:page|next|cursor|continuation|eos|bos|pad|max))"
_NAME = rf"{_HARMLESS}(?:[\w-]*(?:{_ENDINGS})|key|auth)"
_HEADER = re.compile(rf"(?i){_HARMLESS}[\w-]*(?:{_ENDINGS}|cookie|-auth|-key)(?<!websocket-key)")
_PARAMETER = re.compile(rf"(?i)([?&](?:{_NAME}|sig|[\w-]*signature)=)([^&#\s\"']+)")
_USER = re.compile(r"(?<=://)([^/?#\s]+)@")
_COOKIE = re.compile(r"(^|;\s*)([^=;]*=)?[^;]+")
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|digest|token) +")
_VARIABLE = re.compile(r"_(API_KEY|AUTH_TOKEN)$")
# But not docker's user and group, nor a host, port and path.
_LOGIN = r"(?!\d+:\d+\b|[\w.-]+:\d+/)[\w.@-]+:[^/\s\"']+"
# curl's flags, each with the look of a value that is a credential.
_CURL = {"-u": _LOGIN, "--user": _LOGIN, "-b": r"[\w.-]+=", "--cookie": r"[\w.-]+="}
_FLAG = re.compile(rf"(?i)--?{_NAME}")
# In `python -c`, `sorted(books, key=len)` holds no secret, and a replay must run it again.
_NOT_CODE = r"(?!(?<=,)\s+\w+=[^\"'])"
# A word of a command may be a whole shell line. The groups are the lead-in and the secret.
_IN_COMMAND = (
    re.compile(
        rf"(?i){_NOT_CODE}((?:^|\s)(?:-*(?:{_NAME}|\w+_key)=|--{_NAME} +)[\"']?)([^\s\"']+)"
    ),
    re.compile(r"(?i)(\b[\w-]*(?:authorization|-key|-auth|-secret|-token|cookie): *)([^\"'\n]+)"),
    re.compile(rf"(?:^|(?<=\s))((?:-u *|--user[= ]+)[\"']?)({_LOGIN})"),
    re.compile(r"(?:^|(?<=\s))((?:-b +|--cookie[= ]+)[\"']?)((?<=[\"'])\w+=[^\"']+|\w+=\S+)"),
    re.compile(r"()(\b(?:sk-|hf_|gsk_|ghp_|AIza)[\w-]{16,})"),
)
_BROWSER_HEADER = re.compile(r"(?i)[\w-]*(?:cookie|authorization|api-key)")
_BROWSER_MENTION = re.compile(rb'(?i)(?:cookies?|authorization|api-key)"')


class Scrubber:
    """Remembers the keys that the agent uses, and masks them wherever else they turn up."""

    def __init__(self, environment: Mapping[str, str] = {}) -> None:
        self._known: dict[bytes, bytes] = {}
        for name in filter(_VARIABLE.search, environment):
            self._learn(environment[name])

    def header(self, header: Header) -> Header:
        taps = tuple(replace(tap, url=self._url(tap.url)) for tap in header.taps)
        return replace(header, taps=taps, command=self.command(header.command))

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        scrubbed = []
        for before, word in zip(("", *words), words, strict=False):
            is_login = before in _CURL and re.match(_CURL[before], word)
            if is_login or (_FLAG.fullmatch(before) and not word.startswith(("-", "{"))):
                word = self._masked(word)
            for pattern in _IN_COMMAND:
                word = pattern.sub(lambda found: found[1] + self._masked(found[2]), word)
            scrubbed.append(self._url(word))
        return tuple(map(self._text, scrubbed))

    def entry(self, entry: Entry) -> Entry:
        if isinstance(entry, Request) and entry.tap == PAGES:
            # Nothing is learnt from a page: a replay would not learn it, and so mask otherwise.
            entry = replace(entry, target=self._text(without_credentials(entry.target)))
        elif isinstance(entry, Request):
            for name, value in entry.headers:
                if _is_secret(name) and name.lower() not in ("cookie", "idempotency-key"):
                    self._learn(_SCHEME.sub("", value))
            target = self._url(entry.target)
            entry = replace(entry, target=target, headers=self._headers(entry.headers))
        elif isinstance(entry, Reply):
            entry = replace(entry, headers=self._headers(entry.headers))
        elif isinstance(entry, Message) and _mentions_credentials(entry.body):
            entry = replace(entry, body=_browser_message(entry.body))
        body = self._bytes(entry.body)
        return entry if body is entry.body else replace(entry, body=body)

    def _headers(self, headers: Headers) -> Headers:
        return tuple([(name, self._text(_header_value(name, value))) for name, value in headers])

    def _url(self, url: str) -> str:
        for user in _USER.findall(url):
            self._learn(unquote(user.rpartition(":")[2]))
        for _, value in _PARAMETER.findall(url):
            if len(value) >= 20:  # A shorter `key` is as likely to be a product's.
                self._learn(unquote(value))
        return self._text(without_credentials(url))

    def _learn(self, secret: str) -> None:
        key = secret.encode(errors="surrogatepass")
        if key in self._known or secret.startswith(MASK):
            return
        # A stand-in such as `not-needed` is no secret, and may well be a word on a page.
        if len(secret) >= 20 or (len(secret) >= 8 and re.search(r"\d", secret)):
            # Of the same length, which keeps each Content-Length true. The longest go first.
            known = self._known | {key: MASK.encode().ljust(len(key), b"_")}
            self._known = dict(sorted(known.items(), key=lambda pair: -len(pair[0])))

    def _masked(self, secret: str) -> str:
        self._learn(_SCHEME.sub("", secret))
        masked = self._text(secret)
        return masked if MASK in masked else MASK

    def _bytes(self, data: bytes) -> bytes:
        for secret, mask in self._known.items():
            if secret in data:
                data = data.replace(secret, mask)
        return data

    def _text(self, text: str) -> str:
        if not self._known:
            return text
        return self._bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def without_credentials(url: str) -> str:
    return _PARAMETER.sub(rf"\1{MASK}", _USER.sub("", url)) if "?" in url or "@" in url else url


@lru_cache(1024)
def _is_secret(header_name: str) -> bool:
    return bool(_HEADER.fullmatch(header_name))


def _header_value(name: str, value: str) -> str:
    if not _is_secret(name):
        return without_credentials(value)
    if name.lower().endswith("cookie"):
        most = 1 if name.lower() == "set-cookie" else 0  # Its attributes follow.
        lines = value.split("\n")  # As DevTools joins repeated headers.
        return "\n".join(_COOKIE.sub(rf"\1\2{MASK}", line, most) for line in lines)
    return "".join(_SCHEME.findall(value)) + MASK


def _mentions_credentials(body: bytes) -> bool:
    # Plain searches pass over a large snapshot many times faster than the pattern does.
    is_likely = b"ookie" in body or b"uthorization" in body or b'-key"' in body or b'-Key"' in body
    return is_likely and bool(_BROWSER_MENTION.search(body))


def _browser_message(body: bytes) -> bytes:
    """DevTools and BiDi report the page's own requests, with their headers and cookies."""
    message = jsontext.parsed(body)
    changed = False
    for item in _objects(message):
        for key, value in list(_masked_fields(item)):
            changed |= item[key] != value
            item[key] = value
    return jsontext.dumps(message).encode() if changed else body


def _masked_fields(item: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    name, value = item.get("name"), item.get("value")
    if isinstance(name, str) and value is not None:
        is_header = len(item) == 2 and _BROWSER_HEADER.fullmatch(name)
        if is_header or "domain" in item:
            yield "value", value | {"value": MASK} if isinstance(value, dict) else MASK
    for key, text in item.items():
        if key in ("headersText", "cookieLine"):
            yield key, MASK
        elif isinstance(text, str) and _BROWSER_HEADER.fullmatch(key):
            yield key, _header_value(key, text)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
