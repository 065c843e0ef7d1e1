"""Recognises a string that is one picture in base64, without decoding more than its start."""

from base64 import urlsafe_b64decode

from stillframe._core.evidence.datamodel.pictures import BASE64_START
from stillframe._core.redact.apply.runs import BASE64_DIGITS

_DIGITS = BASE64_DIGITS.encode()


def find_picture_start(text: str) -> int | None:
    """Where the base64 begins, if all of the text is a picture, bare or as a `data:` URL."""
    match = BASE64_START.match(text)
    if not match or not text.isascii():
        return None
    # Text can begin with GIF8 or RIFF too, but a picture's header has a zero byte.
    if b"\0" not in urlsafe_b64decode(match[1])[:-1]:
        return None
    start = match.start(1)
    others = text[start:].encode().translate(None, _DIGITS)
    return start if others in (b"", b"=", b"==") and text.endswith(others.decode()) else None
