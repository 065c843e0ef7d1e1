"""Credentials: forwarded by a tap, and taken out of everything before it is stored."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Entry,
    Headers,
    Message,
    Output,
    Reply,
    Request,
)
from stillframe._core.evidence.run import Header
from stillframe._core.redact.known_values import MASK, ValueMasker

_ENDINGS = (
    "authorization|api[-_]?key|(?:access|secret|subscription|private)[-_]?key|token|secret"
    "|passw(?:or)?d|credentials?|bearer"
)
# Whole names of tokens that grant nothing: they point at a page of results, or belong to a
# tokenizer. Part of a name is not enough, since `fb_page_token` is a credential.
_PAGING = (
    r"(?:x-(?:ms-|amz-)?)?"
    r"(?:(?:next|prev|previous|start)?[-_]?(?:page|cursor|continuation)|next)[-_]?token"
)
_TOKENIZER = r"(?:eos|bos|pad|max(?:[-_]?(?:new|input|output))?)[-_]?token"
_NOT_HARMLESS = rf"(?!-*(?:{_PAGING}|{_TOKENIZER})(?![\w-]))"
_NAME = rf"{_NOT_HARMLESS}(?:[\w-]*(?:{_ENDINGS})|key|auth)"
_HEADER = re.compile(
    rf"(?i){_NOT_HARMLESS}[\w-]*(?:{_ENDINGS}|cookie|-auth|-key)(?<!websocket-key)"
)
_PARAMETER = re.compile(rf"(?i)([?&](?:{_NAME}|sig|[\w-]*signature)=)([^&#\s\"']+)")
_USER = re.compile(r"(?<=://)([^/?#\s]+)@")
_COOKIE = re.compile(r"(^|;\s*)([^=;]*=)?[^;]+")
# Any other cookie is as likely to hold a date or a name that the task has too.
_SESSION_COOKIE = re.compile(
    r'(?i)(?:^|;)(?=[^=;]*?(?:sess|sid|auth|token|jwt|[cx]srf|secret|key))[^=;]*="?([^;"\s]+)'
)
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
        self._echoes = ValueMasker()
        self._of_pages: set[int] = set()
        for name in filter(_VARIABLE.search, environment):
            self._echoes.learn(environment[name])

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
        return tuple(map(self._echoes.masked_text, scrubbed))

    def entry(self, entry: Entry) -> Entry:
        """Give it entries in their order, since a credential can be cut across two."""
        if isinstance(entry, Chunk):
            body = self._echoes.masked_piece(entry.call, entry.body)
        elif isinstance(entry, Output):
            body = self._echoes.masked_piece(entry.stream, entry.body)
        else:
            if isinstance(entry, Message) and _mentions_credentials(entry.body):
                entry = replace(entry, body=_browser_message(entry.body))
            elif isinstance(entry, Request):
                entry = self._request(entry)
            elif isinstance(entry, Reply):
                entry = self._reply(entry)
            elif isinstance(entry, End):
                self._echoes.end(entry.call)
                self._of_pages.discard(entry.call)
            body = self._echoes.masked(entry.body)
        return entry if body is entry.body else replace(entry, body=body)

    def _request(self, request: Request) -> Request:
        if request.tap == PAGES:
            # Nothing is learnt from a page: a replay would not learn it, and so mask otherwise.
            self._of_pages.add(request.call)
            target = self._echoes.masked_text(without_credentials(request.target))
            return replace(request, target=target)
        for name, value in request.headers:
            if not _is_secret(name):
                continue
            if name.lower() == "cookie":
                self._learn_cookies(value)
            elif name.lower() != "idempotency-key":
                self._echoes.learn(_SCHEME.sub("", value))
        target = self._url(request.target)
        return replace(request, target=target, headers=self._headers(request.headers))

    def _reply(self, reply: Reply) -> Reply:
        for name, value in reply.headers:
            if name.lower() == "set-cookie" and reply.call not in self._of_pages:
                self._learn_cookies(value.partition(";")[0])
        self._echoes.begin(reply.call, reply.headers)
        return replace(reply, headers=self._headers(reply.headers))

    def _headers(self, headers: Headers) -> Headers:
        masked = self._echoes.masked_text
        return tuple([(name, masked(_header_value(name, value))) for name, value in headers])

    def _url(self, url: str) -> str:
        for user in _USER.findall(url):
            self._echoes.learn(unquote(user.rpartition(":")[2]))
        for _, value in _PARAMETER.findall(url):
            if len(value) >= 20:  # A shorter `key` is as likely to be a product's.
                self._echoes.learn(unquote(value))
        return self._echoes.masked_text(without_credentials(url))

    def _learn_cookies(self, cookies: str) -> None:
        for value in _SESSION_COOKIE.findall(cookies):
            self._echoes.learn(value, is_cookie=True)

    def _masked(self, secret: str) -> str:
        self._echoes.learn(_SCHEME.sub("", secret))
        masked = self._echoes.masked_text(secret)
        return masked if MASK in masked else MASK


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
    message = jsontext.try_loads(body)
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
