"""Finds the values that a label nearby names as secret or personal, as in `API key: …`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from stillframe._core.redact.detect.labels import keys, passwords, personal, sentences
from stillframe._core.redact.detect.labels.context import Context
from stillframe._core.redact.detect.labels.search import find_labels
from stillframe._core.redact.detect.plausibility import is_placeholder
from stillframe._core.redact.detect.secret_rule import SecretRule

_Reader = Callable[[Context], Iterable[str]]
_READERS: list[tuple[str, str, _Reader]] = [
    ("password", "PASSWORD", passwords.find_passwords),
    ("short_password", "PASSWORD", passwords.find_short_passwords),
    ("login", "PASSWORD", passwords.find_logins),
    ("pin", "PASSWORD", personal.find_pins),
    ("loose_pin", "PASSWORD", personal.find_pins_beside),
    ("loose_pin", "PASSWORD", sentences.find_codes),
    ("pin", "PASSWORD", sentences.find_codes),
    ("stock_user", "PASSWORD", sentences.find_after_stock_users),
    ("answer", "PASSWORD", personal.find_answers),
    ("question", "PASSWORD", personal.find_answers_to_questions),
    ("key", "KEY", keys.find_keys),
    ("short_key", "KEY", keys.find_short_keys),
    ("codes", "KEY", keys.find_codes),
    ("seed", "KEY", keys.find_seed_phrases),
    ("card", "CARD", personal.find_cards),
    ("card_code", "CARD", personal.find_card_codes),
    ("card_back", "CARD", personal.find_card_codes),
    ("card_back", "CARD", sentences.find_card_backs),
    ("ip", "PERSONAL", personal.find_ip_addresses),
    ("bank", "BANK", personal.find_numbers),
    ("personal", "PERSONAL", personal.find_numbers),
    ("birth", "PERSONAL", personal.find_birth_dates),
    ("phone", "PHONE", personal.find_phones),
    ("chat", "ID", personal.find_chat_ids),
    ("session", "KEY", keys.find_sessions),
    ("account", "PASSWORD", passwords.find_logins),
    ("account", "BANK", personal.find_accounts),
]
"""A kind of label in `labels/words.toml`, the class of its values, and what finds them."""

_URL_PASSWORD = re.compile(r"://[^\s/:@\"']*:(?!\d+(?:[/?#]|\Z))([^\s\"'<>]{3,100})@[\w\[]")


@lru_cache(1)  # The rules are given the same text in turn.
def _find_by_class(text: str) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for label in find_labels(text):
        context = Context(text, label)
        for kind, hole_class, read in _READERS:
            if kind == label.kind:
                found[hole_class] += read(context)
    return found


def _make_rule(hole_class: str) -> SecretRule:
    return SecretRule(
        name=f"labelled-{hole_class.lower()}",
        hole_class=hole_class,
        find=lambda text: _find_by_class(text)[hole_class],
        searches_streams=False,
    )


PASSWORDS = _make_rule("PASSWORD")
KEYS = _make_rule("KEY")
CARDS = _make_rule("CARD")
BANK_ACCOUNTS = _make_rule("BANK")
PERSONAL_VALUES = _make_rule("PERSONAL")
PHONES = _make_rule("PHONE")
CHAT_IDS = _make_rule("ID")
URL_PASSWORDS = SecretRule(
    name="url-password",
    hole_class="PASSWORD",
    find=lambda text: [it for it in _URL_PASSWORD.findall(text) if not is_placeholder(it)],
    searches_streams=False,
)
