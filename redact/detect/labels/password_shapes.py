"""Tells a password from the word, the caption or the code that may stand in its place."""

import re
from functools import cache
from pathlib import Path

from stillframe._core.redact.detect.labels.search import find_labels
from stillframe._core.redact.detect.plausibility import is_placeholder

MIN_LENGTH = 4

_MAX_LENGTH = 256
_CODE = re.compile(
    r"""
      @?[a-z_][A-Za-z_.]+[(\[] | [A-Za-z_]\w*[(\[][a-z_.,]*[)\]]*[,;:]?\Z       # A call.
    | [a-z]\w*\.[a-z]\w+\(
    | [({]?(?:self|this|args|os|process|e|user|config|form)\.\w                 # An attribute.
    | [a-z_.]*(?:[_.]pass|[Pp]assw(?:or)?d|[Pp]wd)[A-Za-z_.]*\W*\Z | [A-Z_]*PASSWORD\W*\Z
    | [a-z_.]+[_.]password\d?\b | password\d?[_.][a-z]                          # A variable.
    | [a-z_-]+\d?=[A-Za-z_-]*\d?[,():]*\Z | [a-z_]+\):?\Z                       # An argument.
    | [)\]{] | ![01]\b | null\b | %\(
    | .*(?:\}\)|\);.|&&.*[.(]|\|\|.*[.(]|,[a-z]\w+:\S|;(?:let|var|if|return)\b)  # Minified code.
    | / | \w+:// | \[\w+= | <[a-z]+(?:>|\Z) | \*\w+\*\Z                         # Markup.
    | .*&(?:quot|gt|lt|\#x?\d+);
    """,
    re.VERBOSE,
)
_SOMETHING_ELSE = re.compile(
    r"""
      [^@]+@[\w-]+\.[a-z.]+ | (?:[a-z]+\.)+[a-z]{2,4}(?:/\S*)?          # An address.
    | v?\d+(?:[.,:/-]\d+)+\w? | [$£€][\d.,]+ | \d{1,3}\+?               # A date or a figure.
    | \W?\d+[\w+%]?(?:-[a-z]+)+                                         # 12-character
    | \(?[A-Za-z][a-z]*(?:['’/(][A-Za-z]?[a-z]*)+\)?                    # can't, and/or
    | \W+ | .*(?:[•●…]|\*\*\*).*                                        # A mask.
    | (?i:sha|aes|utf|base|md|pbkdf|argon|oauth|fido|wpa)-?\d+\w{0,2}
    """,
    re.VERBOSE,
)
_FIELD_NAME = re.compile(r"[a-z]+(?:_[a-z]+)+|.*_id_.*|[a-z_.-]*password\d?")
_NO_WORD = re.compile(
    r"\d|[#$%^&*+~@]|\w[^\w\s'’.,:/-]+\w|[^\W_]_[^\W_]"
    r"|[a-z][A-Z].*[A-Z]|.-.+-.|[A-Z][a-z]+-[A-Z][a-z]"
)
_MIXED = re.compile(r"(?=.*[a-z])(?:(?=.*\d)(?=.*[A-Z\W_])|(?=.*[A-Z])(?=.*\w[!#$%&*@^~]))\S{8,64}")
_ADJECTIVE = re.compile(r"(?i)\w{3,}(?:ed|ing|ly|ble|tion|ment|ive|less|ity|ary|al|ent|ant|en)")


def is_no_word(value: str) -> bool:
    """Whether it has a digit, a symbol or capitals where a word has none."""
    return " " not in value and bool(_NO_WORD.search(value))


def is_mixed(value: str) -> bool:
    """Whether it meets a site's usual demands, and so is suspect with less said about it."""
    return bool(_MIXED.fullmatch(value))


def is_code(value: str) -> bool:
    """A page's scripts have many a `password = …` that assigns no literal."""
    # A generated password may look like code by chance, but has no word in it.
    is_generated = is_mixed(value) and not re.search("[a-z]{5}|&#", value)
    return not is_generated and bool(_CODE.match(value))


def is_something_else(value: str) -> bool:
    return bool(_SOMETHING_ELSE.fullmatch(value))


def is_field_name(value: str) -> bool:
    return bool(_FIELD_NAME.fullmatch(value))


def is_caption(value: str) -> bool:
    """Whether it is a placeholder, or text about a password, as in a site's translations."""
    if is_placeholder(value) or len(value) > _MAX_LENGTH or "><" in value:
        return True
    if re.search(r"[\d!@#$%&]", value):
        return False
    is_one_word = value.isalpha() and value.isascii()
    return any(
        label.kind == "password" and (not is_one_word or label.end - label.start == len(value))
        for label in find_labels(value)
    )


def is_common_word(value: str) -> bool:
    """Whether it is among the words that follow `password` in sentences and on forms."""
    return value.lower() in _load_common_words()


def is_like_an_adjective(value: str) -> bool:
    return bool(_ADJECTIVE.match(value))


def is_passphrase(phrase: str) -> bool:
    words = phrase.removeprefix("correct ").split()
    is_long = len(words) > 2 or not words[-1].isalpha()
    return is_long and not any(map(is_common_word, words)) and not words[0].endswith(("ed", "ly"))


@cache
def _load_common_words() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("common_words.txt").read_text("utf-8").split())
