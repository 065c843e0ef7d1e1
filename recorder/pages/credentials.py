"""Masking credentials in the bodies of a page's own traffic, such as a login and its reply."""

import re

_MASK = b"REDACTED"
_FIELD_NAME = (
    rb"(?:[\w.\[%-]{0,40}(?:passw(?:or)?d|secret|api[-_]?key"
    rb"|(?:access|refresh|id|auth|authenticity|session|[cx]srf\w{0,12}?)[-_]?token)"
    rb"[\w\]%-]{0,16}|token|jwt|pass|pwd|otp)"
)
# A quick search that rules out most bodies before the slower patterns run.
_PREFILTER = re.compile(rb"(?i)pass|secret|key|token|jwt|pwd|otp")
# The first group leads up to the secret: in JSON, in a form, and in a multipart form.
_REQUEST_FIELDS = (
    re.compile(rb'(?i)("%b"\s*:\s*")(?:[^"\\]|\\.)+' % _FIELD_NAME),
    re.compile(rb"(?i)((?:^|&)%b=)[^&]+" % _FIELD_NAME),
    re.compile(rb'(?i)(; name="%b"\r\n\r\n)[^\r]+' % _FIELD_NAME),
)
# In a reply the value must look like a token, because a page's texts often come as JSON too,
# with fields such as "password": "Your password".
_REPLY_FIELD = re.compile(rb'(?i)("%b"\s*:\s*")(?=[^"\d]*\d)[\w.+/=~-]{16,}(?=")' % _FIELD_NAME)


def mask_request_body(body: bytes) -> bytes:
    if _PREFILTER.search(body):
        for field in _REQUEST_FIELDS:
            body = field.sub(rb"\1" + _MASK, body)
    return body


def mask_json_reply(body: bytes) -> bytes:
    return _REPLY_FIELD.sub(rb"\1" + _MASK, body) if _PREFILTER.search(body) else body
