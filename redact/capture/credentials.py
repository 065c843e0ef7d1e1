"""Recognises credentials in headers, URLs and commands, and masks them before they are stored."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import aws_event_stream, jsontext
from stillframe._core.evidence.base.cookies import mask_set_cookie
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Entry,
    Facts,
    Headers,
    Message,
    Output,
    Reply,
    Request,
)
from stillframe._core.evidence.datamodel.launched import ARGUMENTS_TOPIC, LaunchedServices
from stillframe._core.evidence.dialects.browser_dialect import credential_fields
from stillframe._core.evidence.dialects.nested_sessions import RECEIVE_METHOD
from stillframe._core.evidence.run import Header
from stillframe._core.redact.capture.arguments import digest_opaque, mask_unnamed
from stillframe._core.redact.capture.known_values import MASK, ValueMasker
from stillframe._core.redact.capture.webdriver_cookies import (
    carries_cookies,
    is_cdp_command,
    mask_cookie_values,
)

_NAME_ENDINGS = (
    "authorization|authentication|token|secret|passw(?:or)?d|passphrase|credentials?|bearer|jwt"
    "|(?:access|api|app|auth|client|licen[cs]e|private|secret|subscription)[-_]?key"
)
# Whole names of tokens that grant nothing: they point at a page of results, or belong to a
# tokenizer. Part of a name is not enough, since `fb_page_token` is a credential.
_PAGING_TOKEN = (
    r"(?:x-(?:ms-|amz-)?)?"
    r"(?:(?:next|prev|previous|start)?[-_]?(?:page|cursor|continuation)|next)[-_]?token"
)
_TOKENIZER_TOKEN = r"(?:eos|bos|pad|max(?:[-_]?(?:new|input|output))?)[-_]?token"
_NOT_HARMLESS = rf"(?!-*(?:{_PAGING_TOKEN}|{_TOKENIZER_TOKEN})(?![\w-]))"
_CREDENTIAL_NAME = rf"{_NOT_HARMLESS}(?:[\w-]*(?:{_NAME_ENDINGS})|key|auth)"
_CREDENTIAL_HEADER = re.compile(
    rf"(?i)(?!access-control-){_NOT_HARMLESS}"
    rf"(?:[\w-]*(?:{_NAME_ENDINGS}|cookie|-auth|-key|jwt-assertion)|auth|key)"
    r"(?<!websocket-key)(?:-v?\d+)?"
)
_CREDENTIAL_PARAMETER = re.compile(
    rf"(?i)([?&](?:\w+(?:\[|%5B))?(?:{_CREDENTIAL_NAME}|sig|[\w-]*signature)(?:[\[\]]|%5[BD])*=)"
    r"([^&#\s\"']+)"
)
_ANY_MASK = re.compile(f"{MASK}_*")
_URL_USER_INFO = re.compile(r"(?<=://)([^/?#\s]+)@")
_COOKIE = re.compile(r"(^|;\s*)([^=;]*=)?[^;]+")
# Any other cookie is as likely to hold a date or a name that the task has too.
_SESSION_COOKIE = re.compile(
    r'(?i)(?:^|;)(?=[^=;]*?(?:sess|sid|auth|token|jwt|[cx]srf|secret|key))[^=;]*="?([^;"\s]+)'
)
_AUTH_SCHEME = re.compile(r"(?i)^(?:bearer|basic|digest|token) +")
_CREDENTIAL_VARIABLE = re.compile(
    r"_(API_KEY|AUTH_TOKEN)$|^AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_\w+)$"
)
_SIGNATURE = re.compile(r"AWS4-[\w-]+ +Credential=|OAuth .*oauth_nonce=")
# `user:password`, but not docker's user and group, nor a host, port and path.
_LOGIN = r"(?!\d+:\d+\b|[\w.-]+:\d+/)[\w.@-]+:[^/\s\"']+"
# curl's flags, each with the look of a value that is a credential.
_CURL_FLAGS = {"-u": _LOGIN, "--user": _LOGIN, "-b": r"[\w.-]+=", "--cookie": r"[\w.-]+="}
_CREDENTIAL_FLAG = re.compile(rf"(?i)--?{_CREDENTIAL_NAME}")
# Any other flag that ends in `key`, such as --sort-key, counts only with a long and mixed value.
_KEY_FLAG = re.compile(r"(?i)--?[\w-]*key")
_KEY_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{20,}")
# In `python -c`, `sorted(books, key=len)` holds no secret, and a replay must run it again.
_NOT_CODE = r"(?!(?<=,)\s+\w+=[^\"'])"
_VENDOR_KEY = r"\b(?:sk-|hf_|gsk_|ghp_|AIza)[\w-]{16,}"
# `key` and `X-Issue-Key` may well name something else. These do not.
_SURE_NAME = re.compile(
    rf"(?i)(?:{_NAME_ENDINGS}|auth|sig|signature|assertion|^-u|--user)(?:-v?\d+)?\W*$|sess|[cx]srf"
)
# Long and mixed, but not a UUID, which is as likely to name a record.
_SURE_VALUE = re.compile(
    rf"{_VENDOR_KEY}|(?![\da-f]{{8}}-[\da-f]{{4}}-)(?=.*\d)(?=.*[a-z])[\w.%+/=-]{{20,}}"
)
# A word of a command may be a whole shell line. The groups are the lead-in and the secret.
_COMMAND_PATTERNS = (
    re.compile(
        rf"(?i){_NOT_CODE}((?:^|\s)(?:-*(?:{_CREDENTIAL_NAME}|\w+_key)="
        rf"|--{_CREDENTIAL_NAME} +)[\"']?)([^\s\"']+)"
    ),
    re.compile(r"(?i)(\b[\w-]*(?:authorization|-key|-auth|-secret|-token|cookie): *)([^\"'\n]+)"),
    re.compile(rf"(?:^|(?<=\s))((?:-u *|--user[= ]+)[\"']?)({_LOGIN})"),
    re.compile(r"(?:^|(?<=\s))((?:-b +|--cookie[= ]+)[\"']?)((?<=[\"'])\w+=[^\"']+|\w+=\S+)"),
    re.compile(rf"()({_VENDOR_KEY})"),
)
_BROWSER_HEADER = re.compile(r"(?i)[\w-]*(?:cookie|authorization|api-key)")
_BROWSER_MENTION = re.compile(rb'(?i)(?:cookies?|authorization|api-key)\\*"')
_BROWSER_MENTION_PARTS = (b"ookie", b"uthorization", b'-key"', b'-Key"', b"-key\\", b"-Key\\")


class NamedCredential(NamedTuple):
    """A value, and the header, parameter or flag that marks it as a credential."""

    name: str
    value: str


class Scrubber:
    """Masks credentials by their names, then by their values wherever else they turn up."""

    def __init__(self, environment: Mapping[str, str] = {}) -> None:
        self._masker = ValueMasker()
        self._page_calls: set[int] = set()
        self._cookie_replies: dict[int, bytes] = {}
        """What has come so far of each WebDriver reply that lists cookies."""
        for name in filter(_CREDENTIAL_VARIABLE.search, environment):
            self._masker.learn(environment[name])

    def scrub_header(self, header: Header) -> Header:
        taps = tuple(replace(tap, url=self._scrub_url(tap.url)) for tap in header.taps)
        return replace(header, taps=taps, command=self.scrub_command(header.command))

    def scrub_command(self, words: Sequence[str]) -> tuple[str, ...]:
        scrubbed = []
        for previous, word in pairwise(("", *words)):
            if _is_credential_argument(previous, word):
                word = self._learn_and_mask(word)
            for pattern in _COMMAND_PATTERNS:
                word = pattern.sub(lambda match: match[1] + self._learn_and_mask(match[2]), word)
            scrubbed.append(self._scrub_url(word))
        # An earlier word may hold a value that only a later one named as a credential.
        return tuple(map(self._masker.mask_text, scrubbed))

    def scrub_entry(self, entry: Entry) -> Entry:
        """Mask an entry. Give them in their order, since a credential can be cut across two."""
        if isinstance(entry, Facts) and entry.topic == ARGUMENTS_TOPIC:
            return self._scrub_services(entry)
        entry = self._scrub_webdriver_body(entry)
        if isinstance(entry, Chunk):
            body = self._masker.mask_chunk(entry.call, entry.body)
            if body is not entry.body and aws_event_stream.is_event_stream(body):
                body = aws_event_stream.with_fresh_checksums(
                    body
                )  # Or a replay's client refuses it.
        elif isinstance(entry, Output):
            body = self._masker.mask_chunk(entry.stream, entry.body)
        else:
            if isinstance(entry, Message) and _mentions_credentials(entry.body):
                entry = replace(entry, body=_scrub_browser_message(entry.body))
            elif isinstance(entry, Request):
                entry = self._scrub_request(entry)
            elif isinstance(entry, Reply):
                entry = self._scrub_reply(entry)
            elif isinstance(entry, End):
                self._masker.end_stream(entry.call)
                self._page_calls.discard(entry.call)
                if entry.body and entry.code is None:
                    entry = replace(entry, body=_mask_trailers(entry.body))
            body = self._masker.mask(entry.body)
        return entry if body is entry.body else replace(entry, body=body)

    def _scrub_arguments(self, kind: str, words: Sequence[str]) -> tuple[str, ...]:
        """A service's. Nothing is learnt from them: the traffic before them is stored already."""
        named = Scrubber().scrub_command([self._masker.mask_text(word) for word in words])
        masked = (_ANY_MASK.sub(MASK, mask_unnamed(word)) for word in named)
        return tuple(map(digest_opaque, masked) if kind == "mcp" else masked)

    def _scrub_services(self, facts: Facts) -> Facts:
        launched = msgspec.convert(jsontext.loads(facts.body), LaunchedServices)
        services = [
            replace(service, words=self._scrub_arguments(service.kind, service.words))
            for service in launched.services
        ]
        return Facts.of(facts.topic, replace(launched, services=services), facts.time)

    def _scrub_webdriver_body(self, entry: Entry) -> Entry:
        if isinstance(entry, Request):
            if carries_cookies(entry):
                self._cookie_replies[entry.call] = b""
                return replace(entry, body=mask_cookie_values(entry.body))
            if is_cdp_command(entry) and _mentions_credentials(entry.body):
                return replace(entry, body=_scrub_browser_message(entry.body))
        elif isinstance(entry, Chunk) and entry.call in self._cookie_replies:
            start = len(self._cookie_replies[entry.call])
            self._cookie_replies[entry.call] += entry.body
            return replace(entry, body=mask_cookie_values(self._cookie_replies[entry.call])[start:])
        elif isinstance(entry, End):
            self._cookie_replies.pop(entry.call, None)
        return entry

    def _scrub_request(self, request: Request) -> Request:
        if request.tap == PAGES:
            # Nothing is learnt from a page: a replay would not learn it, and so mask otherwise.
            self._page_calls.add(request.call)
            target = self._masker.mask_text(without_credentials(request.target))
            return replace(request, target=target, headers=self._mask_headers(request.headers))
        for name, value in request.headers:
            if not is_credential_header(name):
                continue
            if name.lower() == "cookie":
                self._learn_cookies(value)
            # These two are new in each request, and each known value costs a search of every body.
            elif name.lower() != "idempotency-key" and not _SIGNATURE.match(value):
                self._masker.learn(_AUTH_SCHEME.sub("", value))
        target = self._scrub_url(request.target)
        return replace(request, target=target, headers=self._mask_headers(request.headers))

    def _scrub_reply(self, reply: Reply) -> Reply:
        for name, value in reply.headers:
            if name.lower() == "set-cookie" and reply.call not in self._page_calls:
                self._learn_cookies(value.partition(";")[0])
        self._masker.begin_stream(reply.call, reply.headers)
        is_page = reply.call in self._page_calls
        return replace(reply, headers=self._mask_headers(reply.headers, is_page=is_page))

    def _mask_headers(self, headers: Headers, *, is_page: bool = False) -> Headers:
        mask = self._masker.mask_text
        by_name = _mask_page_header_value if is_page else _mask_header_value
        return tuple([(name, mask(by_name(name, value))) for name, value in headers])

    def _scrub_url(self, url: str) -> str:
        for user_info in _URL_USER_INFO.findall(url):
            self._masker.learn(unquote(user_info.rpartition(":")[2]))
        for _, value in _CREDENTIAL_PARAMETER.findall(url):
            if len(value) >= 20:  # A shorter `key` is as likely to be a product's.
                self._masker.learn(unquote(value))
        return self._masker.mask_text(without_credentials(url))

    def _learn_cookies(self, cookies: str) -> None:
        for value in _SESSION_COOKIE.findall(cookies):
            self._masker.learn(value, is_cookie=True)

    def _learn_and_mask(self, secret: str) -> str:
        self._masker.learn(_AUTH_SCHEME.sub("", secret))
        masked = self._masker.mask_text(secret)
        return masked if MASK in masked else MASK


def without_credentials(url: str) -> str:
    """A URL with no user or password, and with the values of credential parameters masked."""
    if "?" not in url and "@" not in url:
        return url
    return _CREDENTIAL_PARAMETER.sub(rf"\1{MASK}", _URL_USER_INFO.sub("", url))


def find_in_url(url: str) -> list[NamedCredential]:
    return [NamedCredential(name, value) for name, value in _CREDENTIAL_PARAMETER.findall(url)]


def find_in_headers(headers: Iterable[Sequence[str]]) -> Iterator[NamedCredential]:
    for name, value in headers:
        if is_credential_header(name):
            yield NamedCredential(name, _AUTH_SCHEME.sub("", value))
        else:
            yield from find_in_url(value)


def find_in_command(words: Sequence[str]) -> Iterator[NamedCredential]:
    for previous, word in pairwise(("", *words)):
        found = [match for pattern in _COMMAND_PATTERNS for match in pattern.findall(word)]
        if _is_credential_argument(previous, word):
            found.append((previous, word))
        yield from (NamedCredential(name, _AUTH_SCHEME.sub("", value)) for name, value in found)
        yield from find_in_url(word)


def is_surely_credential(item: NamedCredential) -> bool:
    """Masking errs on the safe side. This tells whether the name or the value leaves no doubt."""
    return bool(_SURE_NAME.search(item.name) or _SURE_VALUE.fullmatch(item.value))


def _is_credential_argument(flag: str, word: str) -> bool:
    if flag in _CURL_FLAGS:
        return bool(re.match(_CURL_FLAGS[flag], word))
    if _KEY_FLAG.fullmatch(flag) and _KEY_VALUE.fullmatch(word):
        return True
    return bool(_CREDENTIAL_FLAG.fullmatch(flag)) and not word.startswith(("-", "{"))


@lru_cache(1024)
def is_credential_header(name: str) -> bool:
    return bool(_CREDENTIAL_HEADER.fullmatch(name))


def _mask_header_value(name: str, value: str) -> str:
    if not is_credential_header(name):
        return without_credentials(value)
    if name.lower().endswith("cookie"):
        # In Set-Cookie only the first pair is a cookie, and its attributes follow. 0 means all.
        count = 1 if name.lower() == "set-cookie" else 0
        lines = value.split("\n")  # As DevTools joins repeated headers.
        return "\n".join(_COOKIE.sub(rf"\1\2{MASK}", line, count) for line in lines)
    scheme = _AUTH_SCHEME.match(value)
    return scheme[0] + MASK if scheme else MASK


def _mask_page_header_value(name: str, value: str) -> str:
    """A frozen page's scripts read its cookies, so those that hold no secret are kept."""
    if name.lower() == "set-cookie":
        return "\n".join(map(mask_set_cookie, value.split("\n")))
    return _mask_header_value(name, value)


def _mask_trailers(lines: bytes) -> bytes:
    def mask(field: re.Match[str]) -> str:
        return f"{field[1]}: {_mask_header_value(field[1], field[2])}"

    return re.sub(r"([^:\r\n]+): ([^\r\n]*)", mask, lines.decode("latin-1")).encode("latin-1")


def _mentions_credentials(body: bytes) -> bool:
    # Plain searches pass over a large snapshot many times faster than the pattern does.
    is_likely = any(part in body for part in _BROWSER_MENTION_PARTS)
    return is_likely and bool(_BROWSER_MENTION.search(body))


def _scrub_browser_message(body: bytes) -> bytes:
    """Mask the headers and cookies of the page's own requests, which a browser reports."""
    message = jsontext.try_loads(body)
    has_changed = False
    match message:
        case {"method": method, "params": {"message": str(text)}} if method == RECEIVE_METHOD:
            inner = _scrub_browser_message(text.encode(errors="surrogatepass"))
            message["params"]["message"] = inner.decode(errors="surrogatepass")
            has_changed = message["params"]["message"] != text
    for item in _walk_objects(message):
        for key, masked in list(_mask_browser_fields(item)):
            has_changed |= item[key] != masked
            item[key] = masked
    return jsontext.dumps(message).encode() if has_changed else body


def _mask_browser_fields(item: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The keys of one DevTools or BiDi object that hold credentials, each with its masked value."""
    name, value = item.get("name"), item.get("value")
    if isinstance(name, str) and value is not None:
        is_header = len(item) == 2 and _BROWSER_HEADER.fullmatch(name)
        is_cookie = "domain" in item
        if is_header or is_cookie:
            # BiDi wraps a value in an object that gives its type.
            yield "value", (value | {"value": MASK} if isinstance(value, dict) else MASK)
    for key, text in item.items():
        if key in credential_fields():
            yield key, MASK
        elif isinstance(text, str) and _BROWSER_HEADER.fullmatch(key):
            yield key, _mask_header_value(key, text)


def _walk_objects(value: Any) -> Iterator[dict[str, Any]]:
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            yield item
            stack += item.values()
        elif isinstance(item, list):
            stack += item
