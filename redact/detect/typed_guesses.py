"""Tells a secret by what was typed and what the page asked, where no mark or name says so."""

import re

from stillframe._core.redact.detect.secret_fields import to_secret

_ONE_TIME_CODE = re.compile(r"\d{6,8}|\d{3}[ -]\d{3}")
_SHORT_CODE = re.compile(r"\d{4,5}")
_CARD_CODE = re.compile(r"\d{3,4}")
_CODE_FIELD = re.compile(r"(?i)code|digit|verif")
_PLAIN_FIELD = re.compile(
    r"(?i)zip|post|promo|coupon|discount|product|bar.?code|sort|area|search|quantity|qty|amount"
    r"|price|order|reading|exp|month|year|date|mm|yy|house|street|address|phone number"
)
_ASKS_FOR_CODE = re.compile(
    r"(?i)\b(?:(?:sent|texted|e-?mailed)\b[^.\n]{0,40}\b(?:code|digits)"
    r"|(?:code|digits|number)\b[^.\n]{0,30}\b(?:sent|texted|e-?mailed|from your)"
    r"|authenticator|two.(?:step|factor)|2.step|(?:verify|confirm) (?:it.s you|your identity))"
)
_PRIVATE_QUESTION = re.compile(
    r"(?i)(?=.*\byour?\b)(?=.*\b(?:first|favou?rite|childhood|born|gr[eo]w up|maiden|middle name"
    r"|oldest|youngest|mother|father|parents|pet|school)\b)(?!.*\bfirst name\W*\Z).*\?"
)
_ASKS_FOR_ANSWER = re.compile(r"(?i)(?:security|secret|recovery|challenge) question|memorable")
_CHOICE = re.compile(r"(?i)yes|no|none")
# The name and the date of expiry may be typed between a card's number and its code.
_FIELDS_AFTER_CARD = 4


def is_asked_as_secret(field: str, value: str, page: str) -> bool:
    """A one-time code, or the answer to a security question. `field` is its name or selector."""
    if _PRIVATE_QUESTION.match(field) or (
        "answer" in field.lower() and _ASKS_FOR_ANSWER.search(page)
    ):
        return len(value) > 2 and not _CHOICE.fullmatch(value)
    if _PLAIN_FIELD.search(field):
        return False
    if _ONE_TIME_CODE.fullmatch(value):
        return bool(_CODE_FIELD.search(field) or _ASKS_FOR_CODE.search(page))
    is_short_code = _SHORT_CODE.fullmatch(value) and _CODE_FIELD.search(field)
    return bool(is_short_code and _ASKS_FOR_CODE.search(page))


def is_card_code(field: str, value: str, typed_before: list[str]) -> bool:
    """Three or four digits soon after a card's number, whatever the site calls them."""
    if not _CARD_CODE.fullmatch(value) or _PLAIN_FIELD.search(field):
        return False
    return any(to_secret(it).hole_class == "CARD" for it in typed_before[-_FIELDS_AFTER_CARD:])
