"""Credentials in the bodies of a page's own traffic, such as a login and its answer."""

import re

_MASK = b"REDACTED"
_NAME = (
    rb"(?:[\w.\[%-]{0,40}(?:passw(?:or)?d|secret|api[-_]?key"
    rb"|(?:access|refresh|id|auth|authenticity|session|[cx]srf\w{0,12}?)[-_]?token)"
    rb"[\w\]%-]{0,16}|token|jwt|pass|pwd|otp)"
)
_HINT = re.compile(rb"(?i)pass|secret|key|token|jwt|pwd|otp")
# The first group leads up to the secret: in JSON, in a form, and in a multipart form.
_FIELDS = (
    re.compile(rb'(?i)("%b"\s*:\s*")(?:[^"\\]|\\.)+' % _NAME),
    re.compile(rb"(?i)((?:^|&)%b=)[^&]+" % _NAME),
    re.compile(rb'(?i)(; name="%b"\r\n\r\n)[^\r]+' % _NAME),
)
# A page's texts often come as JSON too, with fields such as "password": "Your password".
_GRANTED = re.compile(rb'(?i)("%b"\s*:\s*")(?=[^"\d]*\d)[\w.+/=~-]{16,}(?=")' % _NAME)


def masked(request_body: bytes) -> bytes:
    for field in _FIELDS if _HINT.search(request_body) else ():
        request_body = field.sub(rb"\1" + _MASK, request_body)
    return request_body


def masked_reply(json_body: bytes) -> bytes:
    return _GRANTED.sub(rb"\1" + _MASK, json_body) if _HINT.search(json_body) else json_body
