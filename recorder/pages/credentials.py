"""Masking credentials in the bodies of a page's own traffic, such as a login and its reply."""

import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.base import cookies
from stillframe._core.evidence.datamodel.entries import Headers, Reply, Request, header_value

COOKIE_PREFIX = "cookie "
"""It begins the name of each secret field that is a cookie."""

_MASK = b"REDACTED"
_FIELD_NAME = (
    rb"(?:[\w.\[%-]{0,40}(?:passw(?:or)?d|secret|api[-_]?key"
    rb"|(?:access|refresh|id|auth|authenticity|session|[cx]srf\w{0,12}?)[-_]?token)"
    rb"[\w\]%-]{0,16}|token|jwt|pass|pwd|otp)"
)
# A quick search that rules out most bodies before the slower patterns run.
_PREFILTER = re.compile(rb"(?i)pass|secret|key|token|jwt|pwd|otp")
# The groups are the lead-in, the name and the secret: in JSON, a form, and a multipart form.
_REQUEST_FIELDS = (
    re.compile(rb'(?i)("(%b)"\s*:\s*")((?:[^"\\]|\\.)+)' % _FIELD_NAME),
    re.compile(rb"(?i)((?:^|&)(%b)=)([^&]+)" % _FIELD_NAME),
    re.compile(rb'(?i)(; name="(%b)"\r\n\r\n)([^\r]+)' % _FIELD_NAME),
)
# In a reply the value must look like a token, because a page's texts often come as JSON too,
# with fields such as "password": "Your password".
_REPLY_FIELD = re.compile(rb'(?i)("%b"\s*:\s*")(?=[^"\d]*\d)[\w.+/=~-]{16,}(?=")' % _FIELD_NAME)
# At least the parameters that are masked in a URL.
_SECRET_PARAMETER = re.compile(r"(?i)pass|secret|key|token|auth|jwt|sig|credential|bearer")
# These are credentials, or tell of the browser and not of what the page asked for.
_UNCOMPARED_HEADER = re.compile(
    r"cookie|auth|token|key|secret|[cx]srf|^(?:accept-(?:encoding|language)|user-agent|referer"
    r"|host|sec-.*|x-forwarded-.*|\*)$"
)
# Other headers with such names hold a token that is new each time, or a form's.
_CREDENTIAL_HEADER = re.compile(
    r"authorization|[\w-]*(?:password|secret|(?:api|access|licen[cs]e)-?key"
    r"|(?:api|access|auth|private)-?token)|x-auth"
)
_SIGNATURE = re.compile(r"(?i)signature=|nonce=|^dpop ")
# A cookie with an id or a time in it holds no choice of the user's.
_CHOICE = re.compile(r"(?!.*(?:\d{5}|\d\d(?::|%3A)\d\d|REDACTED)).{1,64}")


class SecretField(NamedTuple):
    name: str
    value: bytes
    is_in_url: bool = False

    @property
    def text(self) -> bytes:
        """What is hashed."""
        return b"%b=%b" % (self.name.encode(), self.value)


def find_secret_fields(request: Request) -> list[SecretField]:
    """The fields of a page's request whose values may not be stored."""
    found = find_header_secrets(request)
    for pair in urlsplit(request.target).query.split("&"):
        name, _, value = pair.partition("=")
        if value and _SECRET_PARAMETER.search(name):
            found.append(SecretField(name, unquote_to_bytes(value), is_in_url=True))
    if _PREFILTER.search(request.body):
        for field in _REQUEST_FIELDS:
            for _, name, value in field.findall(request.body):
                found.append(SecretField(name.decode(), value))
    return found


def find_header_secrets(request: Request) -> list[SecretField]:
    """Its credentials, and each cookie that may hold a choice, such as a currency."""
    found = []
    for name, value in request.headers:
        if name.lower() == "cookie":
            found += [
                SecretField(COOKIE_PREFIX + it, _to_bytes(text)) for it, text in _choices(value)
            ]
        elif _is_credential(name, value):
            found.append(SecretField(name.lower(), _to_bytes(value)))
    return found


def _is_credential(name: str, value: str) -> bool:
    return bool(value and _CREDENTIAL_HEADER.fullmatch(name.lower())) and not _SIGNATURE.search(
        value
    )


def _choices(cookie_header: str) -> list[tuple[str, str]]:
    pairs = (pair.partition("=") for pair in cookie_header.split("; "))
    return [
        (name, value)
        for name, _, value in pairs
        if _CHOICE.fullmatch(value) and cookies.mask_value(name, value) == value
    ]


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def find_message_secrets(text: bytes, turn: int) -> list[SecretField]:
    """Those of a socket's message. `turn` counts its earlier messages that had some, so that a
    password which was refused is not taken for the one that followed it.
    """
    fields = find_secret_fields(Request(method="", target="", body=text))
    return [field._replace(value=b"%b\n%d" % (field.value, turn)) for field in fields]


def varied_headers(reply_headers: Headers) -> list[str]:
    """The request headers that a reply depends on, and that may be stored and compared."""
    names = (name.strip() for name in header_value(reply_headers, "vary").lower().split(","))
    return [name for name in names if name and not _UNCOMPARED_HEADER.search(name)]


def keep_headers(headers: Headers, reply_headers: Headers) -> Headers:
    """The headers that give a page's request its meaning. `mask_page_request` masks some."""
    names = {"accept", "content-type", "range", *varied_headers(reply_headers)}
    kept = []
    for name, value in headers:
        if name.lower() in names or _is_credential(name, value):
            kept.append((name, value))
        elif name.lower() == "cookie" and (choices := _choices(value)):
            kept.append((name, "; ".join(map("=".join, choices))))
    return tuple(kept)


def mask_page_request(request: Request) -> Request:
    headers = tuple((name, _mask_header(name, value)) for name, value in request.headers)
    return replace(request, headers=headers, body=mask_request_body(request.body))


def _mask_header(name: str, value: str) -> str:
    if name.lower() == "cookie":
        return re.sub(r"=[^;]*", "=REDACTED", value)
    return "REDACTED" if _is_credential(name, value) else value


def mask_request_body(body: bytes) -> bytes:
    if _PREFILTER.search(body):
        for field in _REQUEST_FIELDS:
            body = field.sub(rb"\1" + _MASK, body)
    return body


def mask_reply_body(reply: Reply, body: bytes) -> bytes:
    is_json = "json" in header_value(reply.headers, "content-type").lower()
    return mask_json_reply(body) if is_json else body


def find_reply_tokens(body: bytes) -> list[bytes]:
    """The values that `mask_json_reply` masks."""
    matches = _REPLY_FIELD.finditer(body) if _PREFILTER.search(body) else ()
    return [match[0].removeprefix(match[1]) for match in matches]


def mask_json_reply(body: bytes) -> bytes:
    return _REPLY_FIELD.sub(rb"\1" + _MASK, body) if _PREFILTER.search(body) else body
