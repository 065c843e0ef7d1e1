"""Whether a live site still shows what a recording saw: the same content, to the same user."""

import re
import warnings

from bs4 import BeautifulSoup

from stillframe._core.evidence.datamodel.entries import header_value
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.recorder.pages.credentials import mask_json_reply

_PASSWORD_FIELD = re.compile(rb"""(?i)<input[^>]+type=["']?password""")
_SIGN_IN = re.compile(r"(?i)(?<![a-z])((log|sign)(ged|ed)?[-_ ]?(in|on)|sso|oauth2?)(?![a-z])")
_SIGN_OUT = re.compile(r"(?i)(?<![a-z])(log|sign)[-_ ]?(out|off)(?![a-z])")
_ASKS_TO_SIGN_IN = re.compile(
    r"(?i)\b((log|sign)[- ]?in|(not|be) (logged|signed) in|(logged|signed) out|unauthori[sz]ed"
    r"|session (has )?expired|access denied)\b"
)
# These differ between two loads of a page whose content is the same.
_PASSING_TIME = re.compile(
    r"(?i)\d[\d.,]* ?(ms|µs|s|sec(ond)?s?|(minute|hour)s? ago)\b|\d+:\d\d(:\d\d(\.\d+)?)?"
    r'|(?<=_ms":) ?[\d.]+'
)


def visible_text(html: bytes | str) -> str:
    with warnings.catch_warnings(action="ignore"):  # It remarks on XML, and on what is like a URL.
        return BeautifulSoup(html, "html.parser").get_text(" ")


def text_of(call: Call) -> str:
    kind = header_value(call.reply.headers, "content-type").lower() if call.reply else ""
    if "html" in kind:
        return visible_text(call.body)
    return mask_json_reply(call.body).decode(errors="replace")


def without_passing_time(text: str) -> str:
    return _PASSING_TIME.sub("", text)


def has_same_content(recorded: Call, now: Call) -> bool:
    """Apart from markup, times of day and durations."""
    old, new = (without_passing_time(text_of(call)).split() for call in (recorded, now))
    return recorded.status == now.status and old == new


def asks_to_sign_in(call: Call) -> bool:
    """Whether it has any sign of being meant for a visitor who is not signed in."""
    location = header_value(call.reply.headers, "location") if call.reply else ""
    if call.status in (401, 403, 407) or _SIGN_IN.search(location):
        return True
    return bool(_PASSWORD_FIELD.search(call.body) or _ASKS_TO_SIGN_IN.search(text_of(call)))


def seems_signed_out(recorded: Call, now: Call) -> bool:
    """Whether a page that is loaded again is no longer shown to the same user."""
    could_sign_out, can_sign_out = (
        _SIGN_OUT.search(call.body.decode(errors="replace")) for call in (recorded, now)
    )
    return (
        now.status != recorded.status
        or bool(could_sign_out and not can_sign_out)
        or (asks_to_sign_in(now) and not asks_to_sign_in(recorded))
    )
